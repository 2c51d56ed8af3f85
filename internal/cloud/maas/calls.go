package maas

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	requestTimeout = time.Minute
	// powerTimeout is for deploy and release, which from MAAS 3.5 can wait for the host's BMC.
	powerTimeout = 3 * time.Minute
	// listTimeout is for a list of any length: MAAS has no pages, and takes up to 50 ms per node.
	listTimeout = 15 * time.Minute

	// lostWriteWait is how long a write whose reply was lost is given to take
	// effect. MAAS completes abandoned requests. If one were completed after its
	// repeat, it could allocate or release a host that is by then in other use.
	lostWriteWait = 2 * time.Second
)

const machinesPath = "machines/"

// The ops that switch a host's power.
const (
	opDeploy  = "deploy"
	opRelease = "release"
)

func machinePath(id string) string { return machinesPath + url.PathEscape(id) + "/" }

// object is something that the API returns.
type object interface {
	// identified says whether the fields that every such object has, such as its ID,
	// are set. If not, the JSON is damaged or came from a server other than MAAS.
	identified() bool
}

// named is a zone, pool, tag, space or VM host.
type named struct {
	Name string `json:"name"`
}

func (n named) identified() bool { return n.Name != "" }

// get tries once to read one object.
func get[T object](ctx context.Context, c *client, path string, query url.Values) (T, error) {
	var item T
	err := c.send(ctx, request{
		method:  http.MethodGet,
		path:    path,
		query:   query,
		timeout: requestTimeout,
		limit:   cloud.MaxReplyBytes,
		decode:  func(body io.Reader) error { return decodeObject(newDecoder(body), &item) },
	})
	return item, err
}

// list tries once to read an array of objects.
func list[T object](ctx context.Context, c *client, path string, query url.Values) ([]T, error) {
	timeout := requestTimeout
	if path == machinesPath && !query.Has("id") {
		timeout = listTimeout
	}
	var items []T
	err := c.send(ctx, request{
		method:  http.MethodGet,
		path:    path,
		query:   query,
		timeout: timeout,
		limit:   cloud.MaxListingBytes,
		decode:  func(body io.Reader) error { return decodeArray(newDecoder(body), &items) },
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// post tries once to call an op, which is MAAS's name for an action, and returns
// the node in the reply. The parameters go in the body, since MAAS ignores those
// in a POST's query. If the request fails and may yet take effect, post waits for that.
func (c *client) post(ctx context.Context, path, op string, form url.Values) (node, error) {
	timeout := requestTimeout
	if op == opDeploy || op == opRelease {
		timeout = powerTimeout
	}
	var n node
	err := c.send(ctx, request{
		method:  http.MethodPost,
		path:    path,
		query:   url.Values{"op": {op}},
		form:    form,
		timeout: timeout,
		limit:   cloud.MaxReplyBytes,
		decode:  func(body io.Reader) error { return decodeObject(newDecoder(body), &n) },
	})
	if effectOf(err) == mayYetHappen {
		tflog.Debug(ctx, "waiting for a MAAS request whose reply was lost to land",
			map[string]any{"path": path, "op": op})
		// The caller needs the request's error, even if ctx ends the wait.
		_ = cloud.Sleep(ctx, lostWriteWait)
	}
	return n, err
}

// retried is cloud.Retry for a call that has a result.
func retried[T any](ctx context.Context, try func() (T, error)) (T, error) {
	var result T
	err := cloud.Retry(ctx, func() (err error) {
		result, err = try()
		return err
	})
	return result, err
}

func setUnlessEmpty(form url.Values, key, value string) {
	if value != "" {
		form.Set(key, value)
	}
}

// collect returns the name of each item.
func collect[T any](items []T, nameOf func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	return names
}

// newCatalog returns a catalog of the objects that MAAS lists at a path.
func newCatalog[T object](api *client, path string) *cloud.Catalog[T] {
	return cloud.NewCatalog(func(ctx context.Context) ([]T, error) {
		items, err := retried(ctx, func() ([]T, error) { return list[T](ctx, api, path, nil) })
		if err != nil {
			return nil, during(err, "read %s", path)
		}
		return items, nil
	})
}
