package maasapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	jsonType = "application/json; charset=utf-8"
	htmlType = "text/html; charset=utf-8"
)

// reply is an answer. Its body is written after the fleet is unlocked, so it
// must hold nothing of the world's.
type reply struct {
	status      int
	contentType string
	body        func(io.Writer)
	machines    int           // in the body
	delay       time.Duration // before it is sent
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", r.contentType)
	w.WriteHeader(r.status)
	r.body(w)
}

func (r reply) after(delay time.Duration) reply {
	r.delay = delay
	return r
}

func (r reply) as(contentType string) reply {
	r.contentType = contentType
	return r
}

func text(status int, format string, args ...any) reply {
	body := fmt.Sprintf(format, args...)
	return reply{status: status, contentType: "text/plain; charset=utf-8", body: func(w io.Writer) {
		_, _ = io.WriteString(w, body)
	}}
}

func page(status int) reply {
	return text(status, "<html><head><title>%d %s</title></head><body><h1>%[1]d %[2]s</h1></body></html>",
		status, http.StatusText(status)).as(htmlType)
}

func forbidden() reply { return text(http.StatusForbidden, "") }

func notFound(model string) reply {
	return text(http.StatusNotFound, "No %s matches the given query.", model).as("text/plain")
}

func badField(field, format string, args ...any) reply {
	return text(http.StatusBadRequest, "{%s: [%s]}", marshal(field), marshal(fmt.Sprintf(format, args...))).as(jsonType)
}

func success[T any](value T) reply {
	return reply{status: http.StatusOK, contentType: jsonType, body: func(w io.Writer) { _, _ = w.Write(marshal(value)) }}
}

func marshal[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
