package novaapi

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
)

type object = map[string]any

// reply shares no memory with the world, so it can be written without the lock.
type reply struct {
	status      int
	contentType string
	body        []byte
	token       string
}

func (r reply) write(w http.ResponseWriter) {
	if r.contentType != "" {
		w.Header().Set("Content-Type", r.contentType)
	}
	if r.token != "" {
		w.Header().Set("X-Subject-Token", r.token)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body)
}

func jsonReply(status int, body any) reply {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return reply{status: status, contentType: "application/json", body: encoded}
}

func novaError(status int, format string, args ...any) *reply {
	name := "computeFault"
	switch status {
	case http.StatusBadRequest:
		name = "badRequest"
	case http.StatusForbidden:
		name = "forbidden"
	case http.StatusNotFound:
		name = "itemNotFound"
	case http.StatusConflict:
		name = "conflictingRequest"
	}
	r := jsonReply(status, object{name: object{"code": status, "message": fmt.Sprintf(format, args...)}})
	return &r
}

func neutronError(status int, kind, format string, args ...any) reply {
	return jsonReply(status,
		object{"NeutronError": object{"type": kind, "message": fmt.Sprintf(format, args...), "detail": ""}})
}

func htmlError(status int, message string) reply {
	return reply{status: status, contentType: "text/html", body: fmt.Appendf(nil,
		"<html><body><h1>%d %s</h1>%s</body></html>", status, http.StatusText(status), html.EscapeString(message))}
}

// page cuts out the matching items that follow the request's marker, which need
// not match itself. A full page has a next query even if it is the last.
func page[T any](c *call, items []T, id func(T) string, match func(T) bool) (out []T, next string, markerFound bool) {
	query := c.URL.Query()
	if marker := query.Get("marker"); marker != "" {
		at := slices.IndexFunc(items, func(item T) bool { return id(item) == marker })
		if at < 0 {
			return nil, "", false
		}
		items = items[at+1:]
	}
	size := c.world.PageSize
	if size == 0 {
		size = 1000
	}
	if limit, err := strconv.Atoi(query.Get("limit")); err == nil && limit > 0 {
		size = min(size, limit)
	}
	for _, item := range items {
		if !match(item) {
			continue
		}
		out = append(out, item)
		if len(out) == size {
			query.Set("marker", id(item))
			return out, query.Encode(), true
		}
	}
	return out, "", true
}

// linkedPage is a page in the form that Nova and Neutron share.
func linkedPage[T, V any](
	c *call, plural string, items []T, id func(T) string, match func(T) bool, view func(T) V,
) reply {
	items, next, markerFound := page(c, items, id, match)
	if !markerFound {
		return *novaError(http.StatusBadRequest, "marker [%s] not found", c.URL.Query().Get("marker"))
	}
	body := object{plural: views(items, view)}
	if next != "" {
		body[plural+"_links"] = []object{{"rel": "next", "href": c.baseURL() + c.URL.Path + "?" + next}}
	}
	return jsonReply(http.StatusOK, body)
}

func views[T, V any](items []T, view func(T) V) []V {
	out := make([]V, len(items))
	for i, item := range items {
		out[i] = view(item)
	}
	return out
}

func all[T any](T) bool { return true }

func find[T any](items []T, match func(T) bool) (item T, found bool) {
	if at := slices.IndexFunc(items, match); at >= 0 {
		return items[at], true
	}
	return item, false
}

// orNull writes an empty string as JSON's null.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
