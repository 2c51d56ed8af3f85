package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// additiveVersion brought additive_only. Without that, a batch deletes every member that it does not list.
	additiveVersion = "v2.11"
	// maxBatchTries is how many batches an amendment sends before it adds members one by one.
	maxBatchTries = 3
)

// amphoraProviders are the names of Octavia's own provider. Others each handle a batch in their own way.
var amphoraProviders = []string{"amphora", "amphorav1", "amphorav2", "octavia"}

// batched joins the changes that add members into one, which goes first, where that is safe.
// No other change is batched: a batch would reset what it does not state, and bring back a deleted member.
func (a *amendment) batched(ctx context.Context, lb loadBalancer, changes []memberChange) []memberChange {
	var batch memberChange
	var body struct {
		Members []newMember `json:"members"`
	}
	var others []memberChange
	for _, change := range changes {
		if addition, adds := change.body.(newMemberBody); adds {
			body.Members = append(body.Members, addition.Member)
			batch.servers = append(batch.servers, change.servers...)
		} else {
			others = append(others, change)
		}
	}
	isWorthTrying := batch.isBatch() && a.batchTries < maxBatchTries && slices.Contains(amphoraProviders, lb.Provider)
	if !isWorthTrying || !a.driver.takesAdditiveBatches(ctx) {
		return changes
	}
	poolID := a.query.Balancer.Name
	batch.request = request{
		what:    fmt.Sprintf("add %d servers to pool %s", len(batch.servers), poolID),
		service: octavia,
		method:  http.MethodPut,
		path:    membersPath(poolID),
		query:   url.Values{"additive_only": {"true"}},
		body:    body,
	}
	return slices.Insert(others, 0, batch)
}

// takesAdditiveBatches is false unless Octavia says that it does. It lists every version that it has.
func (d *Driver) takesAdditiveBatches(ctx context.Context) bool {
	takes, _ := d.additiveBatches.Get(ctx, octavia, func() (bool, error) {
		var reply struct{ Versions []resource }
		err := d.api.once(ctx, ctx, request{
			what:    "list Octavia's versions",
			service: octavia,
			method:  http.MethodGet,
			atRoot:  true,
			reply:   &reply,
			checkReply: func() error {
				if len(cloud.Keep(reply.Versions, resource.complete)) == 0 {
					return errors.New("the reply has no versions")
				}
				return nil
			},
		})
		if cloud.MayPass(err) {
			return false, err // so that it is asked again
		}
		return slices.Contains(reply.Versions, resource{ID: additiveVersion}), nil
	})
	return takes
}
