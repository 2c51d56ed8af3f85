package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// summaryLiteral matches a string of several words with a capital and no
// punctuation. In the provider's source, only a diagnostic's summary is written so.
var summaryLiteral = regexp.MustCompile(`"([A-Z][a-z]*(?: [A-Za-z_']+)+)"`)

func TestTroubleshootingGuideHasEveryMessage(t *testing.T) {
	guide := readFile(t, clitest.Root(), "templates", "guides", "troubleshooting.md.tmpl")
	sources, _ := filepath.Glob(filepath.Join(clitest.Root(), "internal", "provider", "*.go"))
	found := 0
	for _, source := range sources {
		if strings.HasSuffix(source, "_test.go") {
			continue
		}
		for _, match := range summaryLiteral.FindAllStringSubmatch(readFile(t, source), -1) {
			found++
			if !strings.Contains(guide, "**"+match[1]+"**") {
				t.Errorf("the troubleshooting guide lacks %q, from %s", match[1], filepath.Base(source))
			}
		}
	}
	if found == 0 {
		t.Error("found no summary in the provider's source")
	}
}
