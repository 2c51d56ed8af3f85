// Package maas is the cloud.Driver for MAAS 3.3 and later.
//
// MAAS hands out the same system ID again and again, checks no mark when it
// releases a machine, and lets an admin release anyone's. So the driver reports
// only machines that its user owns, and reads a machine again before it changes it.
package maas

import (
	"context"
	"net/url"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// workers is how many machines one batch works on at once.
const workers = 8

// Driver is one user of one MAAS.
type Driver struct {
	cloud.NoAttachments

	api     *client
	whoami  cloud.Memo[struct{}, string]
	reasons cloud.Memo[failure, string]
	hosts   activity

	tags, spaces, pools *cloud.Catalog[named]
	images              *cloud.Catalog[bootResource]
}

var _ cloud.Driver = (*Driver)(nil)

// New checks the configuration and returns its driver. It sends no request.
func New(config Config) (*Driver, error) {
	api, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &Driver{
		api:    api,
		tags:   newCatalog[named](api, "tags/"),
		spaces: newCatalog[named](api, "spaces/"),
		pools:  newCatalog[named](api, "resourcepools/"),
		images: newCatalog[bootResource](api, "boot-resources/"),
	}, nil
}

// Account implements cloud.Driver. It goes by the URL, since MAAS shows no
// identifier of its own that an admin cannot change.
func (d *Driver) Account(ctx context.Context) (string, error) {
	user, err := d.user(ctx)
	if err != nil {
		return "", err
	}
	return user + " at " + d.api.root, nil
}

func (d *Driver) user(ctx context.Context) (string, error) {
	user, err := d.whoami.Get(ctx, struct{}{}, func() (string, error) {
		return retried(ctx, func() (string, error) { return d.askUser(ctx) })
	})
	return user, cloud.Classified(err)
}

func (d *Driver) askUser(ctx context.Context) (string, error) {
	me, err := get[account](ctx, d.api, "users/", url.Values{"op": {"whoami"}})
	return me.Username, err
}

// retried is cloud.Retry for a call that has a result.
func retried[T any](ctx context.Context, try func() (T, error)) (result T, err error) {
	err = cloud.Retry(ctx, func() (err error) {
		result, err = try()
		return err
	})
	return result, err
}

// BootLimit implements cloud.Driver. Bare metal reboots and installs a system first.
func (*Driver) BootLimit() time.Duration { return 90 * time.Minute }
