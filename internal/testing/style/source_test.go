package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

var repository = os.DirFS("../../..")

// source is one parsed Go file.
type source struct {
	path      string // from the root of the repository
	text      string
	tree      *ast.File
	positions *token.FileSet
}

func parse(t *testing.T, name, text string) source {
	t.Helper()
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return source{path: name, text: text, tree: tree, positions: positions}
}

func (s source) line(pos token.Pos) int { return s.positions.Position(pos).Line }

// finding is a place where a rule is broken.
type finding struct {
	line    int
	problem string
}

// rule lists what is wrong with a file.
type rule func(source) []finding

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// productFiles parses the Go files at the root and under internal, tests and their support aside.
func productFiles(t *testing.T) []source {
	t.Helper()
	var files []source
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isProductFolder := name == "." || strings.HasPrefix(name+"/", "internal/")
		isForTests := name == "internal/testing" || path.Base(name) == "testdata"
		if entry.IsDir() && (isForTests || !isProductFolder) {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			files = append(files, parse(t, name, read(t, name)))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestProductCodeKeepsTheRules(t *testing.T) {
	rows := packageRows(t)
	rules := []rule{longLines, crowdedLines, sideEffectsInHeaders, unbracketedConditions, rows.wrongImports, cloudNames}
	checked := map[string]bool{}
	for _, file := range productFiles(t) {
		checked[packageOf(file)] = true
		for _, check := range rules {
			for _, found := range check(file) {
				t.Errorf("%s:%d: %s", file.path, found.line, found.problem)
			}
		}
	}
	for name := range rows {
		if !checked[name] {
			t.Errorf("CONTRIBUTING.md lists the package %s, but no file of it was found", name)
		}
	}
}

// expect checks that the rule finds one fault in the code if it is faulty, and otherwise none.
func expect(t *testing.T, check rule, name, code string, faulty bool) {
	t.Helper()
	want := 0
	if faulty {
		want = 1
	}
	if found := check(parse(t, name, "package p\n"+code)); len(found) != want {
		t.Errorf("%s with %q: got %v; want %d findings", name, code, found, want)
	}
}

func inFunction(body string) string { return fmt.Sprintf("func f() {\n%s\n}", body) }
