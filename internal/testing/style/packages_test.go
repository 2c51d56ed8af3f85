package style

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	internalPrefix = "github.com/zoned/terraform-provider-zoned/internal/"
	framework      = "github.com/hashicorp/terraform-plugin-framework"
	mainPackage    = "."
)

func packageOf(s source) string { return strings.TrimPrefix(path.Dir(s.path), "internal/") }

// rowByPackage has each package's row in the table of CONTRIBUTING.md. The main package is above them all.
type rowByPackage map[string]int

func packageRows(t *testing.T) rowByPackage {
	t.Helper()
	_, rest, found := strings.Cut(read(t, "CONTRIBUTING.md"), "| Under `internal/` |")
	if !found {
		t.Fatal("CONTRIBUTING.md has no table of the packages under internal/")
	}
	table, _, _ := strings.Cut(rest, "\n\n")
	rows := rowByPackage{mainPackage: 0}
	for row, line := range strings.Split(table, "\n") {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		for name := range strings.SplitSeq(strings.Split(line, "|")[1], ",") {
			rows[strings.Trim(name, " `")] = row
		}
	}
	return rows
}

func (rows rowByPackage) wrongImports(s source) []finding {
	importer := packageOf(s)
	if _, listed := rows[importer]; !listed {
		return []finding{{1, "its package is not in the table of CONTRIBUTING.md"}}
	}
	var found []finding
	for _, spec := range s.tree.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if problem := rows.whyNotImport(importer, imported); problem != "" {
			found = append(found, finding{s.line(spec.Pos()), "imports " + imported + ", " + problem})
		}
	}
	return found
}

func (rows rowByPackage) whyNotImport(importer, imported string) string {
	name, isInternal := strings.CutPrefix(imported, internalPrefix)
	switch {
	case isInternal && strings.HasPrefix(name+"/", "testing/"):
		return "which must not be linked into the provider"
	case isInternal && rows[name] <= rows[importer]:
		return "which is not below it in the table of CONTRIBUTING.md"
	case strings.HasPrefix(imported, framework) && importer != "provider" && importer != mainPackage:
		return "which is for package provider alone"
	default:
		return ""
	}
}

// cloudWords name a cloud, one of its services or its SDK. A change of case within a name
// starts a new word, so "OpenStack" is also looked for as a pair of words.
var cloudWords = []string{
	"maas", "gomaasclient", "gomaasapi",
	"openstack", "nova", "neutron", "keystone", "cinder", "gophercloud",
	"aws", "amazon", "ec2", "ebs",
}

var (
	// wordStart finds the two places where "newAWSDriver" has a new word.
	wordStart     = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	word          = regexp.MustCompile(`[a-z0-9]+`)
	listedBinding = regexp.MustCompile(`^\t\w+Binding\(\),$`)
)

func namesACloud(line string) bool {
	spaced := strings.ToLower(wordStart.ReplaceAllString(line, "$1$3 $2$4"))
	words := word.FindAllString(strings.ReplaceAll(spaced, "open stack", "openstack"), -1)
	return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(cloudWords, w) })
}

// cloudNames looks at names, strings and comments alike.
func cloudNames(s source) []finding {
	isDriver := strings.HasPrefix(packageOf(s), "cloud/")
	isBinding := strings.HasPrefix(s.path, "internal/provider/cloud_")
	if isDriver || isBinding {
		return nil
	}
	var found []finding
	for i, line := range strings.Split(s.text, "\n") {
		isInTheList := s.path == "internal/provider/clouds.go" && listedBinding.MatchString(line)
		if !isInTheList && namesACloud(line) {
			found = append(found, finding{i + 1, "names a cloud outside its driver and its binding"})
		}
	}
	return found
}

func TestImportRules(t *testing.T) {
	tests := []struct {
		file, imported string
		faulty         bool
	}{
		{"main.go", internalPrefix + "provider", false},
		{"internal/group/f.go", internalPrefix + "schedule", false},
		{"internal/schedule/f.go", internalPrefix + "group", true},
		{"internal/cloud/aws/f.go", internalPrefix + "cloud", false},
		{"internal/cloud/aws/f.go", internalPrefix + "cloud/maas", true},
		{"main.go", internalPrefix + "testing/sim", true},
		{"internal/provider/f.go", framework + "/types", false},
		{"internal/provision/f.go", framework + "/types", true},
		{"internal/unlisted/f.go", "fmt", true},
	}
	rows := packageRows(t)
	for _, tt := range tests {
		expect(t, rows.wrongImports, tt.file, `import "`+tt.imported+`"`, tt.faulty)
	}
}

func TestCloudNameRule(t *testing.T) {
	const list = "var clouds = []binding{\n\tawsBinding(),\n}"
	tests := []struct {
		file, code string
		faulty     bool
	}{
		{"internal/group/f.go", "// It draws an innovative conclusion.", false},
		{"internal/group/f.go", "// Nova is slow.", true},
		{"internal/cloud/f.go", `const name = "MAAS_API_KEY"`, true},
		{"internal/provision/f.go", "var newAWSDriver int", true},
		{"internal/provision/f.go", "var isEC2Zone bool", true},
		{"internal/provision/f.go", "var onOpenStack bool", true},
		{"internal/provision/f.go", `import "` + internalPrefix + `cloud/maas"`, true},
		{"internal/cloud/aws/f.go", "// EC2", false},
		{"internal/provider/cloud_aws.go", "// EC2", false},
		{"internal/provider/clouds.go", list, false},
		{"internal/provider/clouds.go", "// EC2", true},
		{"internal/provider/provider.go", list, true},
	}
	for _, tt := range tests {
		expect(t, cloudNames, tt.file, tt.code, tt.faulty)
	}
}
