package ec2api

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// params is the form of a query request.
type params map[string][]string

func (p params) get(name string) string {
	if values := p[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (p params) has(name string) bool { return len(p[name]) > 0 }

// number returns 0 for a parameter that is absent or not a number.
func (p params) number(name string) int {
	n, _ := strconv.Atoi(p.get(name))
	return n
}

// list returns the values of name.1, name.2 and so on.
func (p params) list(name string) []string {
	var values []string
	for i := 1; p.has(name + "." + strconv.Itoa(i)); i++ {
		values = append(values, p.get(name+"."+strconv.Itoa(i)))
	}
	return values
}

// members returns the prefixes "name.1.", "name.2." and so on of a list of
// structures, each of which has the given field.
func (p params) members(name, field string) []string {
	var prefixes []string
	for i := 1; ; i++ {
		prefix := name + "." + strconv.Itoa(i) + "."
		if !p.has(prefix + field) {
			return prefixes
		}
		prefixes = append(prefixes, prefix)
	}
}

func (p params) hasPrefix(prefix string) bool {
	for name := range p {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// document is an XML response being written.
type document struct{ bytes.Buffer }

func (d *document) in(name string, content func()) {
	d.tag("<", name)
	content()
	d.tag("</", name)
}

func (d *document) tag(opening, name string) {
	d.WriteString(opening)
	d.WriteString(name)
	d.WriteByte('>')
}

// text writes an element, unless its value is empty.
func (d *document) text(name, value string) {
	if value != "" {
		d.in(name, func() { _ = xml.EscapeText(d, []byte(value)) })
	}
}

func (d *document) number(name string, n int) { d.text(name, strconv.Itoa(n)) }
func (d *document) flag(name string, on bool) { d.text(name, strconv.FormatBool(on)) }

func (d *document) texts(name string, values ...string) {
	d.in(name, func() {
		for _, value := range values {
			d.text("item", value)
		}
	})
}

func writeItems[T any](d *document, name string, items []T, content func(T)) {
	d.in(name, func() {
		for _, item := range items {
			d.in("item", func() { content(item) })
		}
	})
}

// writeMembers is writeItems as Elastic Load Balancing has it.
func writeMembers[T any](d *document, name string, members []T, content func(T)) {
	d.in(name, func() {
		for _, member := range members {
			d.in("member", func() { content(member) })
		}
	})
}

func (d *document) write(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = w.Write(d.Bytes())
}

// apiError is a refusal as AWS words it.
type apiError struct {
	status        int
	code, message string
}

var (
	errThrottled   = &apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	errUnavailable = &apiError{http.StatusServiceUnavailable, "Unavailable",
		"The server is overloaded and can't handle the request."}
)

func throttled(service string) *apiError {
	switch service {
	case ec2Service:
		return errThrottled
	case elbService:
		return refuse("ThrottlingException", "Rate exceeded")
	default:
		return refuse("Throttling", "Rate exceeded")
	}
}

func refuse(code, format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func (e *apiError) write(w http.ResponseWriter, service string) {
	d := &document{}
	detail := func() {
		d.in("Error", func() {
			d.text("Code", e.code)
			d.text("Message", e.message)
		})
	}
	if service != ec2Service {
		d.in("ErrorResponse", detail)
	} else {
		d.in("Response", func() { d.in("Errors", detail) })
	}
	d.write(w, e.status)
}
