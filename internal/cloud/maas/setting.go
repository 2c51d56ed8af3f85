package maas

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// setting reads one of the server's settings. Once read, it is remembered.
func setting[T string | bool](ctx context.Context, d *Driver, name string) (value T, err error) {
	raw, err := d.settings.Get(ctx, name, func() (raw json.RawMessage, err error) {
		read := request{
			method:  http.MethodGet,
			path:    "maas/",
			query:   url.Values{"op": {"get_config"}, "name": {name}},
			timeout: requestTimeout,
			limit:   cloud.MaxReplyBytes,
			decode: func(body io.Reader) error {
				if err := json.NewDecoder(body).Decode(&raw); err != nil {
					return err
				}
				return json.Unmarshal(raw, new(T))
			},
		}
		err = cloud.Retry(ctx, func() error { return d.api.send(ctx, read) })
		return raw, err
	})
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	return value, during(err, "read the setting %s", name)
}

// defaultImage returns the image that MAAS deploys when it is given none, as os/release.
func (d *Driver) defaultImage(ctx context.Context) (string, error) {
	os, err := setting[string](ctx, d, "default_osystem")
	if err != nil {
		return "", err
	}
	release, err := setting[string](ctx, d, "default_distro_series")
	if err != nil {
		return "", err
	}
	return os + "/" + release, nil
}
