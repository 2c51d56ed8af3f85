package openstack

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// mostSingleReads is how many things are read one by one before a list of all the project's is cheaper.
const mostSingleReads = 10

// readMany returns the things of those IDs, and perhaps others, by ID. What a list lacks is read by itself.
func readMany[T any](
	ctx context.Context, ids []string, idOf func(T) string,
	list func() ([]T, error), get func(context.Context, string) (T, error),
) (found map[string]T, err error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var listed []T
	if len(ids) > mostSingleReads {
		listed, err = list()
		if err != nil {
			return nil, err
		}
	}
	unlisted, err := readUnlisted(ctx, ids, listed, idOf, get)
	found = map[string]T{}
	for _, item := range slices.Concat(listed, unlisted) {
		found[idOf(item)] = item
	}
	return found, err
}

// readServers returns a server for each ID, which may be any text. One that the project does not have is DELETED.
func (d *Driver) readServers(ctx context.Context, ids []string) ([]server, error) {
	list := func() ([]server, error) { return d.listServers(ctx, nil) }
	idOf := func(s server) string { return s.ID }
	found, err := readMany(ctx, cloud.Keep(ids, uuidPattern.MatchString), idOf, list, d.getServer)
	if err != nil {
		return nil, err
	}
	servers := make([]server, len(ids))
	for i, id := range ids {
		s, isFound := found[id]
		if !isFound {
			s = server{ID: id, Status: statusDeleted}
		}
		servers[i] = s
	}
	return servers, nil
}

// readVolumesOf returns the volumes that are attached to the servers, by ID.
func (d *Driver) readVolumesOf(ctx context.Context, servers []server) (map[string]volume, error) {
	var ids []string
	for _, s := range servers {
		for _, attached := range s.Volumes {
			ids = append(ids, attached.ID)
		}
	}
	list := func() ([]volume, error) { return listAll[volume](ctx, d.api, listVolumesRequest(nil), "volumes") }
	return readMany(ctx, ids, func(v volume) string { return v.ID }, list, d.getVolume)
}

// firstDisk matches the device that Nova gives a root disk, on any bus.
var firstDisk = regexp.MustCompile(`^(/dev/)?(x?v|s|h)da$`)

// rootVolume returns the volume that the server boots from, or the zero one. Only an administrator is
// shown the root device, and a server that boots from a volume shows an image if its create named one too.
func (s server) rootVolume(volumes map[string]volume) volume {
	bootable := map[string]volume{} // by device
	for _, attached := range s.Volumes {
		v := volumes[attached.ID]
		holder, _ := v.holder(s.ID)
		if v.Bootable == "true" && (s.shownImageID() == "" || firstDisk.MatchString(holder.Device)) {
			bootable[holder.Device] = v
		}
	}
	if len(bootable) == 0 {
		return volume{}
	}
	return bootable[slices.MinFunc(slices.Collect(maps.Keys(bootable)), func(a, b string) int {
		return cmp.Or(cloud.TrueFirst(firstDisk.MatchString(a), firstDisk.MatchString(b)), cmp.Compare(a, b))
	})]
}

// idsByName gives the IDs of the servers by each name, in lower case, and by each address.
func idsByName(servers []server) map[string][]string {
	ids := map[string][]string{}
	for _, s := range servers {
		for text := range cloud.SetOf(append(s.Addresses.all(), strings.ToLower(s.Name))) {
			ids[text] = append(ids[text], s.ID)
		}
	}
	delete(ids, "")
	return ids
}

// whyNotFound is the Fault of a candidate that is the ID of no server. It is the name or address of those in ids.
func whyNotFound(typed, account string, ids []string) *cloud.Error {
	switch {
	case len(ids) == 1:
		return cloud.Errorf(cloud.Invalid, "that is a server's name or address; use its ID, %s", ids[0])
	case len(ids) > 1:
		return cloud.Errorf(cloud.Invalid,
			"that is the name or address of several servers; use one of the IDs %s", cloud.Choices(ids))
	case uuidPattern.MatchString(typed):
		return cloud.Errorf(cloud.Invalid,
			"%s has no server with that ID; check the ID, and the provider's project and region", account)
	default:
		return cloud.Errorf(cloud.Invalid,
			"that is not a server's ID, which is a UUID; `openstack server list` shows the IDs")
	}
}
