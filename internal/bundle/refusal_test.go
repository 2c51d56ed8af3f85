package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func wantRefusal(t *testing.T, texts []string, parts ...string) {
	t.Helper()
	_, err := Members(rules, texts[0], texts[1:]...)
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Errorf("%.200q: got %v; want a refusal", texts, err)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%.200q: got %q; want it to hold %q", texts, err, part)
		}
	}
}

func TestRefusedBundles(t *testing.T) {
	for text, want := range map[string]string{
		"":                                            "the bundle is empty",
		"# Nothing.\n---\n":                           "the bundle is empty",
		"applications: {ntp: {charm: ntp}}":           "no machines to build",
		"old: {services: {a: {scale: 1}}}":            `top-level "applications"`,
		"bundle.yaml":                                 "not the name of its file",
		"bundle: kubernetes":                          "a Kubernetes bundle",
		"series: kubernetes\nmachines: {0: }":         "a Kubernetes bundle",
		"default_base: ubuntu@22.04":                  `write "default-base"`,
		"services: {a: {}}\napplications: {}":         "both are given",
		"applications: [a]":                           `"applications" must be a map, and is a list`,
		"applications: {a: 3}":                        "the application a must be a map",
		"applications: {a/b: {}}":                     "an application's name must",
		"machines: include-file://m.yaml":             "only in options and annotations",
		"machines: {010: }":                           "a plain number",
		"machines: {'a b': }":                         "must start with a letter or digit",
		"machines: {0: {constraint: cores=1}}":        `the machine 0 has a setting "constraint"`,
		"machines: {0: {constraints: {cores: 1}}}":    "must be text, and is a map",
		"machines: {0: {constraints: cpu-power=9}}":   "constraints of the machine 0, cpu-power=9",
		"machines: {0: {image: a, series: jammy}}":    "keep one",
		"machines:\n  0: {}\n  '0': {series: noble}":  `line 3, in the bundle: "0" is given here and at line 2`,
		"machines:\n  0:\n\tseries: noble":            "line 3, in the bundle: a tab indents",
		"machines:\n  0: {series: noble\n":            "not valid YAML",
		"machines: {0: }\n\x00":                       "not valid YAML",
		"machines:\n  0:\n\u00a0\u00a01:":             "line 3, in the bundle: this line has a no-break space",
		"series:\u00a0a\n\n\nmachines:":               "line 1, in the bundle: this line has a no-break space",
		"```yaml\nmachines: {0: }\n```":               "line 1, in the bundle: this line is a Markdown fence",
		"machines: &m {<<: *m}":                       "merges itself",
		"machines: {<<: 1}":                           `what "<<" merges must be a map`,
		"machines: {0: {series: a, <<: {series: b}}}": `move the "<<" up`,

		"{series: focal, default-base: ubuntu@22.04, machines: {0: }}": "which differ",
		"{machines: {a/0: }, applications: {a: {num_units: 1}}}":       "rename it",
		"applications: {" + strings.Repeat("a", 62) + ": {scale: 1}}":  "cannot give its name to a machine",
		"applications: {" + strings.Repeat("a", 257) + ": {}}":         "up to 256",
	} {
		wantRefusal(t, texts(text), want)
	}
}

func TestRefusedApplications(t *testing.T) {
	const others = "machines: {0: }\napplications:\n  db: {num_units: 2}\n  loop: {num_units: 1, to: [lxd:a]}\n"
	for settings, want := range map[string]string{
		"num_units: -1":                             "whole number",
		"num_units: 1.5":                            "whole number",
		"num-units: 1":                              `write "num_units"`,
		"num_units: 1, num-units: 3":                `write "num_units"`,
		"scale: 1, constraint: &c mem=64G":          `write "constraints"`,
		"scale: 1, contsraints: mem=64G":            `write "constraints"`,
		"scale: 1, charm: 'local:charms/a'":         `"charms", which is not a known release`,
		"num_units: 1, scale: 1":                    "both num_units and scale",
		"to: [0]":                                   `more items in "to" (1) than units (0)`,
		"scale: 1, to: [0, 0]":                      `more items in "to" (2) than units (1)`,
		"scale: 1, to: [lxd:7]":                     "no such machine",
		"scale: 1, to: [web/0]":                     "no such application",
		"scale: 1, to: [db/2]":                      "num_units of db is 2",
		"scale: 1, to: [db/-1]":                     "not a placement",
		"scale: 1, to: [0/lxd/1]":                   "not a placement",
		"scale: 1, to: ['docker:0']":                "not a placement",
		"scale: 1, to: [~]":                         "not a placement",
		"scale: 1, to: [{lxd: 0}]":                  "must be text",
		"scale: 1, to: [zone=z1]":                   "use the constraint zones=",
		"scale: 2, to: [0, a/0]":                    "circle: a on a",
		"scale: 1, placement: disk=ssd":             "Kubernetes nodes",
		"scale: 1, charm: 'cs:~x/kubernetes/a'":     "a Kubernetes bundle",
		"scale: 1, constraints: core=1":             `"core" is not a constraint`,
		"scale: 1, constraints: 'include-file://c'": "only in options and annotations",
		"scale: 1, storage: {d: '10G,2'}":           "applications: {a: {storage: null}}",
		"scale: 1, devices: {g: '1,gpu'}":           "asks for a device",
		"scale: 1, bindings: {db: 'p,^q'}":          "not the name of a space",

		"scale: 1, constraints: spaces=^p, bindings: {db: p}":         "which its constraints exclude",
		"scale: 1, bindings: {db: " + strings.Repeat("p", 5000) + "}": "the limit is 4096",
	} {
		wantRefusal(t, texts(others+"  a: {"+settings+"}"), "at line 5, in the bundle: ", want)
	}
	wantRefusal(t, texts(others+"  a: {scale: 1, to: [loop/0]}"), "circle: a on loop on a")
}

func TestRefusalsBlameWhereTheValueWasWritten(t *testing.T) {
	const base = "machines: {0: }\napplications:\n  a: {num_units: 1, to: [0]}\n  b: {num_units: 1, to: [a]}\n"
	wantRefusal(t, texts(base, "", "series: noble\n---\napplications:\n  a: {num_units: x}"),
		"at line 4, in document 2 of overlay 2: ")
	wantRefusal(t, texts(base+"---\nmachines: {0: [1]}"), "at line 6, in document 2 of the bundle: ")
	wantRefusal(t, texts(base, "machines: {1: }"), "at line 3, in the bundle: ", "must list them all")
	wantRefusal(t, texts(base, "applications: {a: }"), "at line 4, in the bundle: ", "an overlay has removed it")
	wantRefusal(t, texts(base, "applications: {b: {num_units: 0}}"), "at line 1, in overlay 1: ")
	wantRefusal(t, texts(base, "applications: {aa: {num_units: 2}}"), "in overlay 1: ", "correct the name")
	wantRefusal(t, texts(base, "a: b\nc: [\n"), "in overlay 1: ", "not valid YAML")
	wantRefusal(t, texts("", base), "the bundle is empty")
}

func TestSlipsInOverlaysAreRefused(t *testing.T) {
	for overlay, want := range map[string]string{
		"aplications: {mysql: {num_units: 5}}":             `write "applications"`,
		"{applications: {}, application: {mysql: }}":       `write "applications"`,
		"machnies: {0: }":                                  `write "machines"`,
		"mysql: {constraints: mem=8G}":                     `under "applications"`,
		"mysql:":                                           `under "applications"`,
		"vault: {charm: vault}":                            `under "applications"`,
		"applications: {mysq: }":                           `nearly spells "mysql"`,
		"applications: {MySQL: }":                          `nearly spells "mysql"`,
		"applications: {mysq: {bindings: {'': internal}}}": "correct the name",
	} {
		wantRefusal(t, texts("applications: {mysql: {charm: m, num_units: 2}}", overlay), "at line 1, in overlay 1: ", want)
	}
}

func TestAUnitOnAMachineOfAnotherReleaseIsRefused(t *testing.T) {
	const others = "machines: {0: {series: jammy}, 1: }\napplications:\n" +
		"  db: {num_units: 3, base: ubuntu@22.04, to: [0, 1]}\n"
	for settings, want := range map[string]string{
		"series: focal, to: [0]":        "needs focal, and is placed on the machine 0, which has jammy",
		"charm: 'cs:xenial/z', to: [0]": "needs xenial",
		"base: ubuntu@20.04, to: [db]":  "the machine 0",
		"series: focal, to: [db/2]":     "the machine db/2, which has jammy",
		"series: focal, to: [1]":        "the machine 1, which needs jammy for the application db",
	} {
		wantRefusal(t, texts(others+"  z: {num_units: 1, "+settings+"}"), "at line 4, in the bundle: ", want)
	}
	wantRefusal(t, texts("{series: jammy, machines: {0: }, applications: {a: {scale: 1, series: focal, to: [0]}}}"),
		"which has jammy")
}

func TestLimits(t *testing.T) {
	const one = "machines: {0: }\n"
	units := func(n any) string {
		return fmt.Sprintf("applications: {a: {charm: a, num_units: %v}, z: {charm: z}}", n)
	}
	mustRead(t, one, units(9999))
	wantRefusal(t, texts(one, units(10000)), "in overlay 1: ", "needs 10001 machines, 10000 of them for this")
	wantRefusal(t, texts(units(strings.Repeat("9", 30))), "limit of 100000 units")

	padding := "#" + strings.Repeat("x", MaxBytes-len(one)-1)
	mustRead(t, one, padding)
	wantRefusal(t, texts(one, padding, " "), "in overlay 2: ", "2097153 bytes")

	overlays := slices.Repeat(texts(one), MaxOverlays)
	mustRead(t, append(overlays, one)...)
	wantRefusal(t, append(overlays, one+"---\n"+one), "in document 2 of overlay 100: ", "limit of 100")

	chain := "applications:\n  a200: {num_units: 1}\n"
	for i := range 200 {
		chain += fmt.Sprintf("  a%d: {num_units: 1, to: [a%d]}\n", i, i+1)
	}
	wantRefusal(t, texts(chain), "each placed with the next")

	doubling := "m0: &m0 {0: }\n"
	for i := range 60 {
		doubling += fmt.Sprintf("m%d: &m%[1]d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	mustRead(t, doubling+one+"applications: {a: {options: *m60}}")
	wantRefusal(t, texts(doubling+"machines: *m60"), "limit of 1000000 values")
}

func TestRefusalsDoNotQuoteOptions(t *testing.T) {
	for _, options := range []string{
		"\n      password: *hunter2",
		"\n      password: \"hunter2",
		"\n      password: \"\\hunter2\"",
		"\n      password: hunter2: x",
		"\n      password: @hunter2",
		"\n      password: !hunter2! x",
		"\n\tpassword: hunter2",
		"\n  password: hunter2",
		"\n  hunter2==: x",
		" &o {password: hunter2}\n    constraints: *o",
		" &o {password: hunter2}\n    to: *o",
		" &o {password: hunter2}\nmachines: *o",
		" {password: &p hunter2}\n  b: {num_units: *p}",
	} {
		_, err := Members(rules, "applications:\n  a:\n    num_units: 1\n    options:"+options+"\n")
		if err == nil || strings.Contains(err.Error(), "unter2") || !strings.Contains(err.Error(), "at line ") {
			t.Errorf("%q: got %v; want a refusal with a line and no password", options, err)
		}
	}
}
