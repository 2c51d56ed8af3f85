package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/rapidtest"
)

func TestMain(m *testing.M) {
	rapidtest.Seed(300)
	m.Run()
}

var rules = Rules{
	MaxMachines: 10_000,
	CheckKey:    cloud.CheckKey,
	Release: func(image string) string {
		release, _ := cloud.UbuntuRelease(image)
		return release.Series
	},
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustRead(t failer, texts ...string) map[string]Member {
	t.Helper()
	members, err := Members(rules, texts[0], texts[1:]...)
	if err != nil {
		t.Fatalf("%v, for:\n%s", err, strings.Join(texts, "\nwith the overlay:\n"))
	}
	return members
}

// brief writes each member as key[constraints]<image>(spread group), without the parts that are empty.
func brief(members map[string]Member) string {
	var parts []string
	for _, key := range sortedKeys(members) {
		m := members[key]
		parts = append(parts, key+"["+m.Constraints+"]<"+m.Image+">("+m.SpreadGroup+")")
	}
	return strings.NewReplacer("[]", "", "<>", "", "()", "").Replace(strings.Join(parts, " "))
}
