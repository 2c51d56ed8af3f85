// Package maas is the cloud.Driver for MAAS 3.3 and later.
//
// MAAS keeps one record for each computer, under a system ID. This package calls
// that record a node. It describes both what the rest of the provider calls a
// host and, while our user owns it, the machine on that host, so the two have the
// same ID. MAAS's API calls the record a machine, and messages follow it there.
// "Our user" is the one whose API key the driver has.
//
// A launch allocates a node, writes the marks in its annotations and deploys it.
// A removal releases the node, which frees the host for another launch.
// An adoption only writes marks, on a node that something else has deployed.
//
// MAAS hands out the same system ID again and again, checks no mark when it
// releases a node, and lets an admin release anyone's. So the driver reports only
// machines that our user owns, and reads a node again before it changes it.
package maas

import (
	"context"
	"encoding/json"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// workers is how many machines one call of the driver works on at once.
const workers = 8

// Driver is one user of one MAAS.
type Driver struct {
	cloud.NoBelongings
	cloud.NoAttachments
	cloud.NoBalancers

	api       *client
	activity  activity
	seen      seenHosts
	inventory *inventory
	sweeps    sweeps
	releases  *semaphore.Weighted // one for each release under way
	whoami    cloud.Memo[struct{}, string]
	settings  cloud.Memo[string, json.RawMessage]
	reasons   cloud.Memo[failureKey, string]
	logs      cloud.Memo[failureKey, string]

	tags   *cloud.Catalog[named]
	spaces *cloud.Catalog[named]
	pools  *cloud.Catalog[named]
	images *cloud.Catalog[bootResource]
}

var _ cloud.Driver = (*Driver)(nil)

// New checks the configuration and returns its driver. It sends no request.
func New(config Config) (*Driver, error) {
	api, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &Driver{
		api:       api,
		seen:      seenHosts{hosts: map[string]seenHost{}},
		inventory: newInventory(),
		sweeps:    sweeps{turn: semaphore.NewWeighted(1)},
		releases:  semaphore.NewWeighted(maxReleases),
		tags:      newCatalog[named](api, "tags/"),
		spaces:    newCatalog[named](api, "spaces/"),
		pools:     newCatalog[named](api, "resourcepools/"),
		images:    newCatalog[bootResource](api, "boot-resources/"),
	}, nil
}

// BootLimit implements cloud.Driver. Bare metal reboots and installs a system first.
func (*Driver) BootLimit() time.Duration { return 90 * time.Minute }

// Account implements cloud.Driver. It names MAAS by its URL, since MAAS shows no
// identifier of its own that an admin cannot change.
func (d *Driver) Account(ctx context.Context) (string, error) {
	user, err := d.user(ctx)
	if err != nil {
		return "", err
	}
	return user + " at " + d.api.root, nil
}

// user returns the name of our user. Once MAAS has given it, it is remembered.
func (d *Driver) user(ctx context.Context) (string, error) {
	user, err := d.whoami.Get(ctx, struct{}{}, func() (string, error) {
		return retried(ctx, func() (string, error) { return d.askUser(ctx) })
	})
	return user, cloud.Classified(err)
}

// askUser tries once to learn the name of our user from MAAS.
func (d *Driver) askUser(ctx context.Context) (string, error) {
	me, err := get[account](ctx, d.api, "users/", url.Values{"op": {"whoami"}})
	return me.Username, err
}

// account is the reply to whoami.
type account struct {
	Username string `json:"username"`
}

func (a account) identified() bool { return a.Username != "" }
