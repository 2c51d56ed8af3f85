package novaapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const noValidHost = "No valid host was found. "

type serverView struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Project     string            `json:"tenant_id"`
	Status      string            `json:"status"`
	Task        any               `json:"OS-EXT-STS:task_state"`
	VMState     string            `json:"OS-EXT-STS:vm_state"`
	Zone        string            `json:"OS-EXT-AZ:availability_zone"`
	HostID      string            `json:"hostId"`
	Tags        []string          `json:"tags,omitzero"`
	Metadata    map[string]string `json:"metadata"`
	Addresses   addresses         `json:"addresses"`
	Image       any               `json:"image"`
	Flavor      any               `json:"flavor"`
	Locked      bool              `json:"locked"`
	Created     string            `json:"created"`
	Updated     string            `json:"updated"`
	Volumes     []object          `json:"os-extended-volumes:volumes_attached"`
	PowerState  int               `json:"OS-EXT-STS:power_state"`
	LaunchedAt  any               `json:"OS-SRV-USG:launched_at"`
	Description any               `json:"description"`
	KeyPair     any               `json:"key_name"`
	ConfigDrive string            `json:"config_drive"`
	Groups      []object          `json:"security_groups,omitempty"`
	Fault       *faultView        `json:"fault,omitempty"`
}

type faultView struct {
	Code    int    `json:"code"`
	Created string `json:"created"`
	Message string `json:"message"`
}

type flavorView struct {
	VCPUs      int               `json:"vcpus"`
	RAM        int               `json:"ram"`
	Disk       int               `json:"disk"`
	Ephemeral  int               `json:"ephemeral"`
	Swap       int               `json:"swap"`
	Name       string            `json:"original_name"`
	ExtraSpecs map[string]string `json:"extra_specs"`
}

func (f Flavor) view() flavorView {
	return flavorView{VCPUs: f.VCPUs, RAM: f.MemMiB, Disk: f.DiskGiB, Name: f.Name, ExtraSpecs: orEmpty(f.ExtraSpecs)}
}

type idView struct {
	ID string `json:"id"`
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s *Server) view(c *call, r *record) serverView {
	v := serverView{
		ID: r.ID, Name: r.Name, Project: ProjectID(r.Owner), Zone: r.Zone, Locked: r.Locked,
		Metadata: orEmpty(r.Meta), Image: idView{r.imageID}, Flavor: idView{r.flavor.ID},
		Created: stamp(r.Launched), Updated: stamp(r.updated),
	}
	v.Status, v.VMState = r.status()
	v.Task = orNull(r.task(c.world))
	v.PowerState = r.powerState()
	v.Description = orNull(r.description)
	v.KeyPair = orNull(r.creation.KeyPair)
	if r.creation.ConfigDrive {
		v.ConfigDrive = "True"
	}
	v.Groups = views(s.securityGroupsOf(r), func(name string) object { return object{"name": name} })
	if r.Ran {
		v.LaunchedAt = r.Launched.UTC().Format("2006-01-02T15:04:05.000000")
	}
	switch {
	case r.hasHost(c.world):
		v.HostID = "host-in-" + r.Zone
		v.Addresses = addresses{r.livePorts(), s.settings.StaleAddresses}
	case r.Failure == sim.BadBoot && v.Status == "ERROR":
		v.Zone = ""
	default:
		v.Zone = cmp.Or(r.creation.Zone, r.Zone)
	}
	if v.Status == "ERROR" {
		v.Fault = r.faultView()
	}
	if r.creation.Volume != nil {
		v.Image = ""
	}
	v.Volumes = []object{}
	if r.disk != nil && r.Phase != sim.Gone {
		v.Volumes = []object{{"id": r.disk.ID, "delete_on_termination": r.disk.DeleteOnTermination}}
	}
	for _, d := range s.disks {
		if d.data != nil && d.data.Holder() == r.Machine {
			v.Volumes = append(v.Volumes,
				object{"id": d.ID, "delete_on_termination": d.DeleteOnTermination || d.data.GoesWithHolder})
		}
	}
	if c.version >= 47 {
		v.Flavor = r.flavor.view()
	}
	if c.version >= 26 {
		v.Tags = append([]string{}, r.liveTags()...)
	}
	if r.Phase == sim.Gone {
		v.Metadata = map[string]string{}
	}
	return v
}

// securityGroupsOf names those of each port, so a name can come twice.
func (s *Server) securityGroupsOf(r *record) (names []string) {
	for _, p := range r.livePorts() {
		switch {
		case p.kept != nil:
			for _, id := range p.securityGroups {
				group, _ := findNamed(s.settings.SecurityGroups, id)
				names = append(names, group.Name)
			}
		case len(r.creation.SecurityGroups) == 0:
			names = append(names, "default")
		default:
			names = append(names, r.creation.SecurityGroups...)
		}
	}
	return names
}

func (r *record) liveTags() []string {
	if r.Phase == sim.Gone {
		return nil
	}
	return r.tags
}

// status shows a server that is being deleted as it was before.
func (r *record) status() (status, vmState string) {
	phase := r.Phase
	if phase == sim.Deleting {
		phase = cmp.Or(r.previous, sim.Running)
	}
	switch {
	case phase == sim.Gone:
		return "DELETED", "deleted"
	case phase == sim.Failed || phase == sim.DeleteFailed:
		return "ERROR", "error"
	case r.softDeleted:
		return "SOFT_DELETED", "soft-delete"
	case phase == sim.Held || phase == sim.Booting:
		return "BUILD", "building"
	case phase == sim.Running:
		return "ACTIVE", "active"
	case phase == sim.Stopped:
		return "SHUTOFF", "stopped"
	default:
		return "HIBERNATING", "hibernating"
	}
}

func (r *record) task(w *sim.World) string {
	switch {
	case r.Phase == sim.Deleting:
		return "deleting"
	case r.stopping:
		return "powering-off"
	case r.Phase != sim.Held && r.Phase != sim.Booting:
		return ""
	case r.hasHost(w):
		return "spawning"
	default:
		return "scheduling"
	}
}

func (r *record) hasHost(w *sim.World) bool {
	if r.Phase == sim.Booting {
		zone := w.Zone(r.Zone)
		return !r.neverScheduled() && (zone == nil || !zone.Hung)
	}
	return r.Phase != sim.Held && r.Failure == ""
}

func (r *record) faultView() *faultView {
	fault := &faultView{Code: 500, Created: stamp(r.updated)}
	switch {
	case r.Phase == sim.DeleteFailed:
		fault.Message = "InstanceTerminationFailure"
	case r.Failure == sim.NoRoom:
		fault.Message = cmp.Or(r.fault, noValidHost)
	case r.Failure == sim.OverQuota:
		fault.Code = 413
		fault.Message = cmp.Or(r.fault, quotaMessage(0, 0))
	case r.Failure == sim.BadBoot:
		fault.Message = cmp.Or(r.fault,
			"Exceeded maximum number of retries. Exhausted all hosts available for retrying build "+
				"failures for instance "+r.ID+".")
	default:
		fault.Message = "libvirtError"
	}
	return fault
}

// addresses is an object keyed by network name, in the order of the interfaces.
type addresses struct {
	ports     []*port
	fixedOnly bool
}

func (a addresses) MarshalJSON() ([]byte, error) {
	type address struct {
		Version int    `json:"version"`
		Address string `json:"addr"`
		Type    string `json:"OS-EXT-IPS:type"`
		MAC     string `json:"OS-EXT-IPS-MAC:mac_addr"`
	}
	const mac = "fa:16:3e:b6:65:79"
	var members [][]byte
	for _, p := range a.ports {
		list := []address{{4, p.address, "fixed", mac}}
		if p.floating != nil && !a.fixedOnly {
			list = append(list, address{4, p.floating.address, "floating", mac})
		}
		member, err := json.Marshal(map[string][]address{p.network.Name: list})
		if err != nil {
			return nil, err
		}
		members = append(members, member[1:len(member)-1])
	}
	return []byte("{" + string(bytes.Join(members, []byte(","))) + "}"), nil
}
