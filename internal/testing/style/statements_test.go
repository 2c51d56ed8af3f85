package style

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"
	"unicode/utf8"
)

// longLines counts a tab as one column.
func longLines(s source) []finding {
	var found []finding
	for i, line := range strings.Split(s.text, "\n") {
		if utf8.RuneCountInString(line) > 120 {
			found = append(found, finding{i + 1, "over 120 columns"})
		}
	}
	return found
}

func crowdedLines(s source) []finding {
	var found []finding
	for node := range ast.Preorder(s.tree) {
		if assignment, ok := node.(*ast.AssignStmt); ok && len(assignment.Rhs) > 1 {
			found = append(found, finding{s.line(node.Pos()), "several assignments in one statement"})
		}
		statements := statementsOf(node)
		for i := 1; i < len(statements); i++ {
			if line := s.line(statements[i].Pos()); line == s.line(statements[i-1].End()) {
				found = append(found, finding{line, "two statements on a line"})
			}
		}
	}
	return found
}

func statementsOf(node ast.Node) []ast.Stmt {
	switch node := node.(type) {
	case *ast.BlockStmt:
		return node.List
	case *ast.CaseClause:
		return node.Body
	case *ast.CommClause:
		return node.Body
	default:
		return nil
	}
}

// sideEffectsInHeaders lets the header of an if or a switch declare variables, and do nothing else.
func sideEffectsInHeaders(s source) []finding {
	var found []finding
	for node := range ast.Preorder(s.tree) {
		header := headerOf(node)
		assignment, assigns := header.(*ast.AssignStmt)
		declares := assigns && assignment.Tok == token.DEFINE
		if header != nil && !declares {
			found = append(found, finding{s.line(header.Pos()), "a side effect in a header"})
		}
	}
	return found
}

func headerOf(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	case *ast.TypeSwitchStmt:
		return node.Init
	default:
		return nil
	}
}

func unbracketedConditions(s source) []finding {
	var found []finding
	for node := range ast.Preorder(s.tree) {
		or, ok := node.(*ast.BinaryExpr)
		if ok && or.Op == token.LOR && (isAnd(or.X) || isAnd(or.Y)) {
			found = append(found, finding{s.line(or.OpPos), "&& within || without brackets"})
		}
	}
	return found
}

func isAnd(e ast.Expr) bool {
	binary, ok := e.(*ast.BinaryExpr)
	return ok && binary.Op == token.LAND
}

func TestStatementRules(t *testing.T) {
	tests := []struct {
		check     rule
		good, bad string
	}{
		{longLines, "//" + strings.Repeat("é", 118), "//" + strings.Repeat("x", 119)},
		{crowdedLines, "a, b = g()", "a, b = b, a"},
		{crowdedLines, "g()\nh()", "g(); h()"},
		{crowdedLines, "switch {\ncase a: g()\n}", "switch {\ncase a: g(); h()\n}"},
		{crowdedLines, "select {\ncase <-a: g()\n}", "select {\ncase <-a: g(); h()\n}"},
		{sideEffectsInHeaders, "if err := g(); err != nil {}", "if err = g(); err != nil {}"},
		{sideEffectsInHeaders, "switch n := g(); n {}", "switch n++; n {}"},
		{sideEffectsInHeaders, "switch v := a.(type) {}", "switch g(); a.(type) {}"},
		{unbracketedConditions, "_ = (a && b) || c", "_ = a && b || c"},
		{unbracketedConditions, "_ = (a || b) && c", "_ = a || b && c"},
	}
	for _, tt := range tests {
		expect(t, tt.check, "f.go", inFunction(tt.good), false)
		expect(t, tt.check, "f.go", inFunction(tt.bad), true)
	}
}
