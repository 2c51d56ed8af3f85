package maasapi

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const gigabyte = 1000 * 1000 * 1000

// view is a machine as the API shows it, copied out of the world.
type view struct {
	SystemID      string            `json:"system_id"`
	Hostname      string            `json:"hostname"`
	FQDN          string            `json:"fqdn"`
	Status        Status            `json:"status"`
	StatusName    string            `json:"status_name"`
	StatusMessage *string           `json:"status_message"`
	Owner         *string           `json:"owner"`
	Locked        bool              `json:"locked"`
	Netboot       bool              `json:"netboot"`
	PowerState    string            `json:"power_state"`
	Architecture  string            `json:"architecture"`
	CPUCount      int64             `json:"cpu_count"`
	Memory        int64             `json:"memory"`
	Storage       int64             `json:"storage"`
	OSystem       string            `json:"osystem"`
	DistroSeries  string            `json:"distro_series"`
	HWEKernel     *string           `json:"hwe_kernel"`
	Ephemeral     bool              `json:"ephemeral_deploy"`
	Installation  *int              `json:"current_installation_result_id"`
	MinHWEKernel  string            `json:"min_hwe_kernel"`
	TagNames      []string          `json:"tag_names"`
	IPAddresses   []string          `json:"ip_addresses"`
	Annotations   map[string]string `json:"workload_annotations"`
	Zone          named             `json:"zone"`
	Pool          named             `json:"pool"`
	Pod           *pod              `json:"pod"`

	diskBytes int64
	spaces    []string // one interface each
}

type pod struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	URI  string `json:"resource_uri"`
}

func (c *call) view(h *sim.Host) view {
	status := c.status(h)
	v := view{
		SystemID: h.ID, Hostname: h.Name, FQDN: h.Name + ".maas",
		Status: status, StatusName: status.String(), StatusMessage: orNull(c.message(h)),
		Owner: orNull(owner(h)), PowerState: c.power(h),
		Architecture: arch(h) + "/generic", CPUCount: h.Cores, Memory: h.MemMiB, Storage: h.DiskGB * 1000,
		TagNames: append([]string{}, h.Tags...), IPAddresses: []string{}, Annotations: map[string]string{},
		Zone: c.zone(h.Zone), Pool: pool(0, poolOf(h)), Pod: c.podOf(h), MinHWEKernel: c.quirks[h.ID].MinKernel,
		diskBytes: h.DiskGB * gigabyte, spaces: slices.Clone(spacesOf(h)),
	}
	m := h.Holder()
	v.Netboot = c.netboot(h)
	if m == nil {
		maps.Copy(v.Annotations, c.leftovers[h.ID])
		return v
	}
	v.Locked = m.Locked
	maps.Copy(v.Annotations, m.Meta)
	if m.IP != "" {
		v.IPAddresses = append([]string{m.IP}, c.quirks[h.ID].MoreAddresses...)
	}
	if img, ok := c.image(m.Image); ok && !c.seriesCleared(h) {
		v.OSystem = img.os
		v.DistroSeries = img.series
		v.HWEKernel = orNull(c.allocationOf(m).Kernel)
	}
	method := c.allocationOf(m).method
	v.Ephemeral = method == Ephemeral
	if method == Installed && m.Image != "" && !c.seriesCleared(h) {
		v.Installation = new(m.Serial)
	}
	return v
}

func arch(h *sim.Host) string   { return cmp.Or(h.Arch, "amd64") }
func poolOf(h *sim.Host) string { return cmp.Or(h.Pool, "default") }

func spacesOf(h *sim.Host) []string {
	if len(h.Spaces) == 0 {
		return []string{noSpace}
	}
	return h.Spaces
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (c *call) show(h *sim.Host) reply { return c.one(c.view(h)) }

func (c *call) one(v view) reply {
	return reply{status: http.StatusOK, contentType: jsonType, machines: 1, body: func(w io.Writer) {
		v.write(w, c.Lean)
	}}
}

func (c *call) many(views []view) reply {
	return reply{status: http.StatusOK, contentType: jsonType, machines: len(views), body: func(w io.Writer) {
		_, _ = io.WriteString(w, "[")
		for i, v := range views {
			if i > 0 {
				_, _ = io.WriteString(w, ",")
			}
			v.write(w, c.Lean)
		}
		_, _ = io.WriteString(w, "]")
	}}
}

// write sends the view's own fields, its disk and its interfaces and, unless it
// is to be lean, the other fields of the recorded machine.
func (v view) write(w io.Writer, lean bool) {
	parts := recorded()
	if lean {
		parts = leanParts
	}
	disk := strings.Replace(parts.disk, recordedSize, strconv.FormatInt(v.diskBytes, 10), 1)
	nics := make([]string, len(v.spaces))
	for i, space := range v.spaces {
		nics[i] = strings.ReplaceAll(parts.nic, recordedSpace, string(marshal(space)))
	}
	_, _ = w.Write(bytes.TrimSuffix(marshal(v), []byte("}")))
	rest := `,"blockdevice_set":[` + disk + `],"interface_set":[` + strings.Join(nics, ",") + `]`
	if !lean {
		rest += `,"boot_disk":` + disk + `,"physicalblockdevice_set":[` + disk + `]`
		rest += `,"boot_interface":` + nics[0] + parts.others
		rest = strings.ReplaceAll(rest, recordedID, v.SystemID) + `,"owner_data":` + string(marshal(v.Annotations))
	}
	_, _ = io.WriteString(w, rest+"}")
}

// Values of the recorded machine that each host replaces with its own.
const (
	recordedID    = "6fbgcw"
	recordedSize  = "100000000000"
	recordedSpace = `"internal"`
)

// parts are pieces of JSON that machines are made from.
type parts struct{ disk, nic, others string }

var leanParts = parts{
	disk: `{"size":` + recordedSize + `,"filesystem":null,"partitions":[{"filesystem":{"mount_point":"/"}}]}`,
	nic:  `{"vlan":{"space":` + recordedSpace + `}}`,
}

//go:embed testdata/machine-deployed.json
var recordedMachine []byte

// recorded cuts the recorded machine into parts, indented as MAAS sends them.
var recorded = sync.OnceValue(func() parts {
	var fields, own map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(recordedMachine, &fields), json.Unmarshal(marshal(view{}), &own)); err != nil {
		panic(err)
	}
	take := func(name string) string {
		var out bytes.Buffer
		_ = json.Indent(&out, fields[name], "        ", "    ")
		delete(fields, name)
		return out.String()
	}
	p := parts{disk: take("boot_disk"), nic: take("boot_interface")}
	assembled := []string{"blockdevice_set", "physicalblockdevice_set", "interface_set", "owner_data"}
	for _, name := range slices.AppendSeq(assembled, maps.Keys(own)) {
		delete(fields, name)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p.others += fmt.Sprintf(",\n        %q: %s", name, take(name))
	}
	return p
})
