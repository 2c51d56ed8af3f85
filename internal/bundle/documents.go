package bundle

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readDocuments returns the documents of the texts that are not empty. The first is the base.
func readDocuments(texts []string) ([]value, error) {
	if err := checkSize(texts); err != nil {
		return nil, err
	}
	var documents []value
	valuesLeft := MaxValues
	for overlay, text := range texts {
		lines := tidyLines(text)
		decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n")))
		for number := 1; ; number++ {
			var root yaml.Node
			err := decoder.Decode(&root)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				line, problem := explainSyntax(err, lines)
				return nil, &Error{Overlay: overlay, Document: number, Line: line, Problem: problem}
			}
			from := &origin{overlay: overlay, document: number, valuesLeft: &valuesLeft}
			document := value{from: from}.child(root.Content[0])
			if document.isNull() {
				continue
			}
			if len(documents) > MaxOverlays {
				return nil, document.refuse("this is one overlay more than the limit of %d", MaxOverlays)
			}
			documents = append(documents, document)
		}
		if len(documents) == 0 {
			return nil, &Error{Problem: "the bundle is empty, so it has no machines to build"}
		}
	}
	return documents, nil
}

func checkSize(texts []string) error {
	size := 0
	for overlay, text := range texts {
		size += len(text)
		if size > MaxBytes {
			return &Error{Overlay: overlay, Problem: fmt.Sprintf(
				"the text comes to %d bytes, and the limit for a bundle with its overlays is %d", size, MaxBytes)}
		}
	}
	return nil
}

// tidyLines drops what editors and heredocs add and YAML does not allow: a byte order mark where files
// were joined, tabs on a blank line, and a margin, which would hide the "---" between documents.
func tidyLines(text string) []string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, "\ufeff")
		if strings.Trim(lines[i], " \t") == "" {
			lines[i] = ""
		}
	}
	margin := commonMargin(lines)
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return lines
}

// commonMargin returns the indentation of the first line with content, if all such lines start with it.
func commonMargin(lines []string) string {
	hasContent := func(line string) bool { return line != "" && line[len(indentation(line))] != '#' }
	first := slices.IndexFunc(lines, hasContent)
	if first < 0 {
		return ""
	}
	margin := indentation(lines[first])
	if slices.ContainsFunc(lines, func(line string) bool { return hasContent(line) && !strings.HasPrefix(line, margin) }) {
		return ""
	}
	return margin
}

func indentation(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

const (
	noBreakSpace        = "\u00a0"
	noBreakSpaceProblem = "this line has a no-break space, as text from a web page may; use plain spaces"
)

// explainSyntax rewords the parser's error. The line is 0 if the parser gave none.
func explainSyntax(err error, lines []string) (line int, problem string) {
	// This is the parser's only message that quotes the text, and it may be a password that starts with "*".
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		index := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "*"+match[1]) })
		return index + 1, `an alias names no anchor above it in the same text; quote a value that starts with "*"`
	}
	match := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(match[1])
	// The parser names the line where the broken value starts, or the one before.
	for i := max(line-1, 0); i < min(line+1, len(lines)); i++ {
		if problem := commonSlip(lines[i]); problem != "" {
			return i + 1, problem
		}
	}
	// After a no-break space in place of a plain one, the parser may fail far below.
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, ":"+noBreakSpace) }); i >= 0 {
		return i + 1, noBreakSpaceProblem
	}
	if line == 0 {
		return 0, "the text is not valid YAML: " + match[2]
	}
	return line, "the text is not valid YAML, here or below: " + match[2]
}

func commonSlip(line string) string {
	switch {
	case strings.Contains(indentation(line), "\t"):
		return "a tab indents this line, which YAML does not allow; indent with spaces"
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence, which is not YAML; remove it"
	case strings.Contains(line, noBreakSpace):
		return noBreakSpaceProblem
	default:
		return ""
	}
}
