package bundle

import (
	"strings"
	"testing"
)

type reading struct {
	name  string
	texts []string
	want  string // as brief writes it
}

func texts(all ...string) []string { return all }

func checkReadings(t *testing.T, tests []reading) {
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := brief(mustRead(t, tt.texts...)); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestWholeBundles(t *testing.T) {
	checkReadings(t, []reading{
		{"an overlay's machines", texts(sample(t, "overlay.yaml")), "5<ubuntu@22.04> 6<ubuntu@22.04>"},
		{"units only", texts(sample(t, "units-only.yaml")), "shop/0[cores=2 mem=4G]<ubuntu@22.04>(shop) " +
			"shop/1[cores=2 mem=4G]<ubuntu@22.04>(shop) shop/2[cores=2 mem=4G]<ubuntu@22.04>(shop)"},
		{"converged", texts(sample(t, "converged.yaml")), "0[tags=metal cores=8]<focal>(ceph-mon) " +
			"1[tags=metal cores=8]<focal>(ceph-mon) 2[tags=metal cores=8]<focal>(ceph-mon)"},
		{
			"a cluster, made smaller",
			texts(sample(t, "cluster.yaml"), "applications: {etcd: {num_units: 1}, kubernetes-worker: }"),
			"easyrsa/0[cores=1 mem=4G]<jammy>(easyrsa) etcd/0[cores=2 mem=8G]<jammy>(etcd) " +
				"kubernetes-control-plane/0[cores=2 mem=8G]<jammy>(kubernetes-control-plane) " +
				"kubernetes-control-plane/1[cores=2 mem=8G]<jammy>(kubernetes-control-plane)",
		},
	})
}

func TestWaysOfWriting(t *testing.T) {
	const plain = "series: jammy\nmachines:\n  0:\n---\n" +
		"applications:\n  a:\n    charm: a\n    num_units: 2\n    to:\n    - 0\n"
	indent := func(margin string) string { return margin + strings.ReplaceAll(plain, "\n", "\n"+margin) }
	var tests []reading
	for name, text := range map[string]string{
		"plain":               plain,
		"Windows":             "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"joined files":        strings.ReplaceAll(plain, "---", "\ufeff---"),
		"a heredoc":           "\n# A comment.\n" + indent("    "),
		"a heredoc with tabs": indent("\t"),
		"stray tabs":          strings.ReplaceAll(plain, "\n", "\t\n\t\n"),
		"empty documents":     "# A comment.\n---\n---\n" + plain + "...\n---\n",
		"JSON":                `{"series":"jammy","machines":{"0":{}},"applications":{"a":{"num_units":2,"to":["0"]}}}`,
		"services and scale":  "{series: jammy, machines: {0: ~}, services: {a: {scale: '2', to: 0}}}",
		"nulls": "{series: jammy, default-base: , machines: {0: {constraints: , series: '', annotations: }}, " +
			"applications: {b: , a: {num_units: 2, scale: , to: [0], constraints: , bindings: , storage: }}}",
		"anchors": "service: &m {series: jammy}\nmachine: &n {}\nbase: &one {num_units: 1, to: [0]}\n" +
			"two: &two {num_units: 2}\nmachines: {0: *m}\napplications: {a: {<<: [*two, *one, *m]}}",
		"a key over a merge": "x: &x {num_units: 9, to: [0]}\nseries: jammy\nmachines: {<<: {0: }}\n" +
			"applications: {a: {<<: *x, num_units: 2}}",
		"slips in what is not read": "{series: jammy, series: jammy, relations: 1, relations: 2, machines: {0: }, " +
			"applications: {a: {num_units: 2, to: [0], expose: true, expose: false, options: {k: 1, k: !!int x}}}}",
	} {
		tests = append(tests, reading{name, texts(text), "0<jammy>(a) a/1<jammy>(a)"})
	}
	checkReadings(t, tests)
}

func TestPlacements(t *testing.T) {
	const others = "machines: {0: , 1: , big: }\napplications:\n  db: {num_units: 3, to: [lxd:1]}\n  sub: {}\n"
	for settings, want := range map[string]string{
		"num_units: 2":                           "app/0 app/1",
		"num_units: 2, to: []":                   "app/0 app/1",
		"num_units: 3, to: [1, '0', big]":        "1 0 big",
		"num_units: 3, to: [lxd:0, kvm:1, 0]":    "0 1 0",
		"num_units: 3, to: [lxc:0]":              "0 app/1 app/2",
		"num_units: 3, to: [new, 0, lxd:new]":    "app/0 0 app/2",
		"num_units: 3, to: [lxd, kvm]":           "app/0 app/1 app/2",
		"num_units: 3, to: [db/2, lxd:db/0]":     "db/2 1 app/2",
		"num_units: 3, to: [lxd:db]":             "1 db/1 db/2",
		"num_units: 4, to: [db]":                 "1 db/1 db/2 app/3",
		"num_units: 4, to: [db/1, db, 0, db]":    "db/1 1 0 db/1",
		"num_units: 1, to: [sub]":                "app/0",
		"num_units: 2, to: [' 0 ', 'lxd: db/1']": "0 db/1",
	} {
		documents, err := readDocuments(texts(others + "  app: {" + settings + "}"))
		if err != nil {
			t.Fatal(err)
		}
		merged, err := merge(documents)
		if err != nil {
			t.Fatal(err)
		}
		placed, err := placeUnits(merged)
		if err != nil {
			t.Errorf("%s: %v", settings, err)
		} else if got := strings.Join(placed.machinesOf["app"], " "); got != want {
			t.Errorf("%s: got %s; want %s", settings, got, want)
		}
	}
	checkReadings(t, []reading{
		{"an application called lxd", texts("applications: {lxd: {num_units: 1}, a: {num_units: 1, to: [lxd]}}"), "lxd/0(a)"},
	})
}

func TestOverlays(t *testing.T) {
	const base = "series: focal\nmachines: {0: {constraints: cores=2}}\n" +
		"applications: {a: {charm: a, num_units: 2, to: [lxd:0], constraints: mem=4G, base: ubuntu@22.04}}\n"
	const unchanged = "0[cores=2]<focal>(a) a/1[mem=4G]<ubuntu@22.04>(a)"
	var tests []reading
	for overlay, want := range map[string]string{
		"":                           unchanged,
		"machines:":                  unchanged,
		"series:":                    unchanged,
		"applications:":              unchanged,
		"applications: {a: {}, z: }": unchanged,
		"applications: {a: {series: , options: }, z: {offers: {}}}": unchanged,

		"applications: {a: }":                                 "0[cores=2]<focal>",
		"services: {a: {scale: 1}}":                           "0[cores=2]<focal>(a)",
		"applications: {a: {num_units: , to: }}":              "0[cores=2]<focal>",
		"applications: {a: {constraints: , base: }}":          "0[cores=2]<focal>(a) a/1<focal>(a)",
		"applications: {a: {constraints: cores=8}}":           "0[cores=2]<focal>(a) a/1[cores=8]<ubuntu@22.04>(a)",
		"applications: {a: {series: noble}}":                  "0[cores=2]<focal>(a) a/1[mem=4G]<noble>(a)",
		"applications: {a: {to: [new, lxd:0]}}":               "0[cores=2]<focal>(a) a/0[mem=4G]<ubuntu@22.04>(a)",
		"applications: {b: {charm: b, num_units: 1}}":         unchanged + " b/0<focal>(b)",
		"default-base: ubuntu@24.04":                          "0[cores=2]<ubuntu@24.04>(a) a/1[mem=4G]<ubuntu@22.04>(a)",
		"machines: {0: , 7: }":                                "0<focal>(a) 7<focal> a/1[mem=4G]<ubuntu@22.04>(a)",
		"{machines: {}, applications: {a: {scale: 1, to: }}}": "a/0[mem=4G]<ubuntu@22.04>(a)",

		"applications: {a: }\n---\napplications: {a: {charm: a, num_units: 1}}": "0[cores=2]<focal> a/0<focal>(a)",
	} {
		tests = append(tests,
			reading{"as an argument " + overlay, texts(base, overlay), want},
			reading{"in the text " + overlay, texts(base + "---\n" + overlay), want})
	}
	checkReadings(t, append(tests, reading{
		"the last wins", texts("{series: focal, machines: {0: }}\n---\nseries: jammy", "series: xenial", "series: noble"),
		"0<noble>",
	}))
}

func TestImagesAndConstraints(t *testing.T) {
	machine := func(settings string) []string { return texts("series: jammy\nmachines: {0: {" + settings + "}}") }
	unit := func(settings string, overlays ...string) []string {
		return append(texts("series: jammy\napplications: {a: {num_units: 1, "+settings+"}}"), overlays...)
	}
	checkReadings(t, []reading{
		{"no image", texts("machines: {0: }"), "0"},
		{"both defaults", texts("{series: jammy, default-base: ubuntu@22.04/stable, machines: {0: }}"),
			"0<ubuntu@22.04/stable>"},
		{"both on a machine", machine("series: noble, base: ubuntu@24.04"), "0<ubuntu@24.04>"},
		{"another system", machine("series: centos7, base: centos@7"), "0<centos@7>"},
		{"a member's settings", machine("image: golden, spread_group: g"), "0<golden>(g)"},
		{"image-id", machine("constraints: image-id=golden, series: jammy"), "0[image-id=golden]"},
		{"a cleared image-id", machine("constraints: image-id="), "0[image-id=]"},
		{"a series in the URL", unit("charm: 'cs:~team/xenial/a-5'"), "a/0<xenial>(a)"},
		{"a series over the URL", unit("charm: 'cs:xenial/a', series: bionic"), "a/0<bionic>(a)"},
		{"an owner in the URL", unit("charm: 'cs:~team/a'"), "a/0<jammy>(a)"},
		{"an architecture in the URL", unit("charm: 'ch:amd64/a'"), "a/0<jammy>(a)"},
		{"a local charm", unit("charm: ./charms/a"), "a/0<jammy>(a)"},
		{"a container's host", unit("to: [lxd:new], constraints: mem=4G"), "a/0[mem=4G]<jammy>(a)"},
		{"bindings", unit("constraints: 'zones= spaces=x,^y', bindings: {'': p, db: p, q: q, r: alpha, s: ''}"),
			"a/0[spaces=p,q,x,^y zones=]<jammy>(a)"},
		{"bindings merge", unit("bindings: {'': p, db: q}", "applications: {a: {bindings: {db: r}}}"),
			"a/0[spaces=p,r]<jammy>(a)"},
		{"cleared needs", unit("bindings: {'': p}, storage: {d: 10G}, devices: {g: gpu}",
			"applications: {a: {bindings: , storage: null, devices: {g: }}}"), "a/0<jammy>(a)"},
		{"local storage", unit("storage: {d: 'rootfs,1,1G'}"), "a/0<jammy>(a)"},
		{"a refusal overlaid", unit("constraints: cpu-power=100", "applications: {a: {constraints: cores=1}}"),
			"a/0[cores=1]<jammy>(a)"},
		{"a placed unit changes nothing",
			unit("to: [0], constraints: cpu-power=9, base: ubuntu@22.04, bindings: {'': p}, storage: {d: 1G}",
				"machines: {0: }"),
			"0<jammy>(a)"},
		{"a machine's own spread group", unit("to: [0]", "machines: {0: {spread_group: g}}"), "0<jammy>(g)"},
	})
}

func TestWhatIsNotASlip(t *testing.T) {
	const base = "applications: {mysql: {num_units: 1}, osd-a: {}, web1: {}, docs: {}, redis: {}, redis2: {}}"
	var tests []reading
	for _, overlay := range []string{
		"applications: {vault: }",
		"applications: {osd-b: , web2: , mysql8: }",
		"applications: {mysql: {}, mssql: }",
		"applications: {rediz: {charm: r}}\n---\napplications: {rediz: }\n---\napplications: {rediz: }",
		"mysql: &m {num_units: 3}",
		"docs:\nvariables: {charm: x}\nredis: text\nlocal_overlay_enabled: true",
	} {
		tests = append(tests, reading{overlay, texts(base, overlay), "mysql/0(mysql)"})
	}
	checkReadings(t, tests)
}

func TestAUnitGivesItsMachineNoImage(t *testing.T) {
	placed := func(machine, settings string) []string {
		return texts("machines: {0: {" + machine + "}}\napplications:\n  a: {num_units: 1, " + settings + "}\n" +
			"  b: {num_units: 1, series: xenial, to: [a/0]}")
	}
	checkReadings(t, []reading{
		{"the model's default", placed("", "charm: 'cs:xenial/a', to: [0]"), "0(a)"},
		{"an image of unknown release", placed("image: golden", "series: xenial, to: [0]"), "0<golden>(a)"},
		{"a container, and a unit in it", placed("series: jammy", "series: xenial, to: [lxd:0]"), "0<jammy>(a)"},
		{"no release in the URL", placed("series: xenial", "charm: 'local:charms/a', to: [0]"), "0<xenial>(a)"},
	})
}
