package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

func listVolumesRequest(query url.Values) request {
	return request{what: "list volumes", service: cinder, path: "volumes/detail", query: query}
}

func markFilter(mark, value string) url.Values { return marksFilter(map[string]string{mark: value}) }

// marksFilter selects the volumes that bear all the marks.
func marksFilter(marks map[string]string) url.Values {
	filter, _ := json.Marshal(marks) // Strings cannot fail.
	return url.Values{"metadata": {string(filter)}}
}

// keepMarked keeps the volumes that bear one mark, and are not copies. The filter of a list is
// not enough, since Cinder ignores case, and drops a filter that the operator has not allowed.
func keepMarked(volumes []volume, mark, value string) []volume {
	return cloud.Keep(volumes, func(v volume) bool { return v.isOriginalWith(mark, value) })
}

func (v volume) isOriginalWith(mark, value string) bool {
	return v.Metadata[mark] == value && !v.isCopy()
}

// listVolumes returns the volumes that bear one mark, and are not copies.
func (d *Driver) listVolumes(ctx context.Context, mark, value string) ([]volume, error) {
	volumes, err := listAll[volume](ctx, d.api, listVolumesRequest(markFilter(mark, value)), "volumes")
	return keepMarked(volumes, mark, value), err
}

// listVolumesWarily is listVolumes for a sweep, which may be the last to look.
func (d *Driver) listVolumesWarily(ctx context.Context, mark, value string) ([]volume, error) {
	return d.findVolumesWarily(ctx, markFilter(mark, value), func(v volume) bool { return v.isOriginalWith(mark, value) })
}

// findVolumesWarily returns the wanted volumes, which the filter must let through. If it finds none while
// the quota counts some, it lists all the project's volumes, since that list cannot rightly be empty.
func (d *Driver) findVolumesWarily(ctx context.Context, filter url.Values, wanted func(volume) bool) ([]volume, error) {
	volumes, err := listAll[volume](ctx, d.api, listVolumesRequest(filter), "volumes")
	volumes = cloud.Keep(volumes, wanted)
	if err != nil || len(volumes) > 0 {
		return volumes, err
	}
	if judgeEmptyList(d.countVolumes(ctx)) == cloud.Believed {
		return nil, nil
	}
	list := func() ([]volume, error) { return listAll[volume](ctx, d.api, listVolumesRequest(nil), "volumes") }
	volumes, err = listCheckedByCount(ctx, list, d.countVolumes)
	return cloud.Keep(volumes, wanted), err
}

// countVolumes tries once to learn how many volumes the project has.
func (d *Driver) countVolumes(ctx context.Context) (int, error) {
	var reply struct {
		Limits *struct {
			Absolute struct{ TotalVolumesUsed int }
		}
	}
	err := d.api.once(ctx, ctx, request{
		what:    "count volumes",
		service: cinder,
		method:  http.MethodGet,
		path:    "limits",
		reply:   &reply,
		checkReply: func() error {
			if reply.Limits == nil {
				return errors.New("the reply has no limits")
			}
			return nil
		},
	})
	if err != nil {
		return 0, err
	}
	return reply.Limits.Absolute.TotalVolumesUsed, nil
}
