package placeholder

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var web = Values{
	Group: "web", Key: "web2-17", Zone: "a", ID: "i-1", Hostname: "host", PrivateIP: "10.0.0.1", PublicIP: "192.0.2.1",
}

func TestFill(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		"{zoned.group} {zoned.key} {zoned.index} {zoned.zone}":             "web web2-17 17 a",
		"{zoned.id} {zoned.hostname} {zoned.private_ip} {zoned.public_ip}": "i-1 host 10.0.0.1 192.0.2.1",
		"{zoned.zone}{zoned.zone}":                                         "aa",
		"{ Zoned.KEY\t}":                                                   "web2-17",
		`{"name":"{zoned.key}"}`:                                           `{"name":"web2-17"}`,
		"{index: {zoned.index}}":                                           "{index: 17}",
		"{{zoned.key}: 1}":                                                 "{web2-17: 1}",
		"${HOME}/{zoned.key}":                                              "${HOME}/web2-17",
	} {
		if got := web.Fill(text); got != want {
			t.Errorf("Fill(%q) = %q; want %q", text, got, want)
		}
	}
}

func TestWhatIsNoPlaceholder(t *testing.T) {
	for _, text := range []string{
		"${zoned.key}", "{{zoned.key}}", "{{ zoned.key }}", "{{ zoned.key | upper }}", "{% zoned.key %}",
		"zoned.key", "{zoned.key", "{zoned}", "{other.key}", "{zoned.key\n}", "{zoned." + strings.Repeat("x", 41) + "}",
	} {
		if uses := Find(text); len(uses) > 0 {
			t.Errorf("Find(%q) = %v", text, uses)
		}
	}
}

func TestIndex(t *testing.T) {
	for key, want := range map[string]string{"web-0": "0", "web-10": "10", "db07": "07", "3": "3", "db": "", "": ""} {
		if got := (Values{Key: key}).Of(Index); got != want {
			t.Errorf("the index of %q is %q; want %q", key, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	const choices = "; those that can be used here are {zoned.group}, {zoned.key}, {zoned.index}, {zoned.zone}"
	for text, want := range map[string]string{
		"{zoned.key} ${zoned.other}": "",
		"{zoned.key} {zoned.name}":   "{zoned.name} is not a placeholder" + choices,
		"{zoned.}":                   "{zoned.} is not a placeholder" + choices,
		"{zoned.private-ip}":         "{zoned.private-ip} is not a placeholder" + choices,
		"{zoned.ID} {zoned.name}":    "{zoned.id} is not known until the machine exists" + choices,
	} {
		got := ""
		if err := Check(text, AtLaunch()); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Check(%q) = %q; want %q", text, got, want)
		}
	}
}

// A value is never searched in its turn, even if it looks like a placeholder.
func TestFillChangesOnlyThePlaceholders(t *testing.T) {
	value := rapid.OneOf(rapid.String(), rapid.Just("{zoned.key}"))
	others := []string{"", " ", "\n", "é\xff", "${zoned.key}", "{{ zoned.key }}", "{a}", "}", "$1", "zoned.key"}
	rapid.Check(t, func(t *rapid.T) {
		values := web
		values.Key = value.Draw(t, "key")
		values.Zone = value.Draw(t, "zone")
		var text, want string
		for _, name := range rapid.SliceOf(rapid.SampledFrom(OnceRunning())).Draw(t, "names") {
			other := rapid.SampledFrom(others).Draw(t, "other")
			text += name.String() + other
			want += values.Of(name) + other
			if !Has(text, name) {
				t.Fatalf("%q does not have %s", text, name)
			}
		}
		if err := Check(text, OnceRunning()); err != nil {
			t.Fatal(err)
		}
		if got := values.Fill(text); got != want {
			t.Fatalf("Fill(%q) = %q; want %q", text, got, want)
		}
	})
}

// grammar says what looks like a placeholder. Configurations depend on it.
var grammar = regexp.MustCompile(`(?i)\{[ \t]*zoned\.([^{}\n]{0,40}?)[ \t]*\}`)

func TestFindKeepsToTheGrammar(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"{", "}", "$", " ", "\t", "\n", "\r", ".", "{zoned.", "ZONED.", "key", "Key}", "\xff", strings.Repeat("é", 20),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 20, 200).Draw(t, "pieces"), "")
		var want []Use
		for _, match := range grammar.FindAllStringSubmatchIndex(text, -1) {
			if !isOfAnotherLanguage(text[:match[0]], text[match[1]:]) {
				name := Name(strings.ToLower(text[match[2]:match[3]]))
				want = append(want, Use{Name: name, Start: match[0], End: match[1]})
			}
		}
		if got := Find(text); !slices.Equal(got, want) {
			t.Fatalf("Find(%q) = %v; want %v", text, got, want)
		}
	})
}

func FuzzFind(f *testing.F) {
	for _, text := range []string{"", "a{zoned.key}{ ZONED.zone }", "${zoned.key} {{zoned.key}}", "{zoned.{zoned.x}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		same := Replace(text, func(use Use) string {
			written := text[use.Start:use.End]
			if strings.ToLower(strings.Join(strings.Fields(written), "")) != use.Name.String() {
				t.Errorf("%q was read as %s", written, use.Name)
			}
			return written
		})
		if same != text {
			t.Errorf("%q became %q", text, same)
		}
	})
}
