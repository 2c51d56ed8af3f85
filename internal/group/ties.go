package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// KeptHost is the host on which a key last ran. It is stored in private state.
type KeptHost struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Zone string `json:"zone"`
}

// KeepsHost reports whether each key is tied to the host on which it has run.
func (d Desired) KeepsHost() bool { return d.Settings != nil && d.Settings.KeepsHost() }

// KeepsBelongings reports whether the keys have something that only one machine can have at a time.
func (d Desired) KeepsBelongings() bool { return len(d.Volumes) > 0 || d.KeepAddress || d.KeepsHost() }

// hasBooted reports whether the member's machine is known to have been up.
func (member Member) hasBooted() bool {
	return member.HasMachine() && (member.HasRun() || member.Readiness == Unready)
}

func (s State) lastHost(key string) (KeptHost, bool) {
	if member := s.Members[key]; member.hasBooted() {
		return hostOf(member.Machine), true
	}
	host, found := s.Hosts[key]
	return host, found
}

func hostOf(machine Record) KeptHost {
	return KeptHost{ID: machine.ID, Name: machine.Hostname, Zone: machine.Zone}
}

func (s *State) rememberHost(key string, host KeptHost) {
	if s.Hosts == nil {
		s.Hosts = map[string]KeptHost{}
	}
	s.Hosts[key] = host
}

// HoldHosts keeps each key tied to its host through an apply, which may take its machine from it.
func (s *State) HoldHosts(d Desired) {
	for key, member := range s.Members {
		if member.hasBooted() && d.KeepsHost() {
			s.rememberHost(key, hostOf(member.Machine))
		}
	}
}

// NoteRun ties the key to what a new machine has just been seen to run with.
func (s *State) NoteRun(d Desired, key string, machine Record) {
	s.UseAddress(key, machine.PrivateIP)
	if d.KeepsHost() {
		s.rememberHost(key, hostOf(machine))
	}
}

// noteRuns records what the members' machines have run with. Hosts are remembered with or without
// keep_host, since the apply that adds it may be killed before it can save that.
func (s *State) noteRuns(prior State) {
	hosts := s.Hosts
	s.Hosts = nil
	var notBooted []string
	for key, member := range s.Members {
		if member.hasBooted() {
			s.UseAddress(key, member.Machine.PrivateIP)
		} else {
			notBooted = append(notBooted, key)
		}
	}
	if len(notBooted) == 0 || !s.Snapshot.ListsHosts {
		return
	}

	keyOn := map[string]string{} // by host
	for key, member := range s.Members {
		keyOn[member.Machine.ID] = key
	}
	for _, key := range notBooted {
		host, found := prior.lastHost(key)
		hasRunSince := hosts[key].ID != "" && hosts[key] != prior.Hosts[key]
		if hasRunSince {
			host = hosts[key]
		}
		isAnotherKeys := keyOn[host.ID] != "" && keyOn[host.ID] != key
		if (found || hasRunSince) && !isAnotherKeys {
			s.rememberHost(key, host)
		}
	}
}

// TieOf says where the key must be built.
func (s State) TieOf(d Desired, key string) schedule.Tie {
	if !d.KeepsBelongings() {
		return schedule.Tie{}
	}
	if host, found := s.lastHost(key); found && d.KeepsHost() && !s.LeavesHost(d, key) {
		name := Record{ID: host.ID, Hostname: host.Name}.Describe()
		return schedule.Tie{Zone: host.Zone, Host: host.ID, By: "its host " + name}
	}
	if zonal := s.zonalVolumes(d, key); len(zonal) > 0 {
		return schedule.Tie{Zone: zonal[0].Zone, By: "its data in " + cloud.Choices(VolumeIDs(zonal))}
	}
	if address := s.AddressOf(d, key); address.Use == Used && address.Zone != "" {
		return schedule.Tie{Zone: address.Zone, By: "its address " + address.ID}
	}
	return schedule.Tie{}
}

func (s State) zonalVolumes(d Desired, key string) []Volume {
	return cloud.Keep(s.VolumesOf(d, key), func(v Volume) bool { return v.Zone != "" })
}

// ties has those of every key that is tied, members or not.
func (s State) ties(d Desired) map[string]schedule.Tie {
	if !d.KeepsBelongings() {
		return nil
	}
	ties := map[string]schedule.Tie{}
	add := func(key string) {
		if ties[key].Holds() {
			return
		}
		if tie := s.TieOf(d, key); tie.Holds() {
			ties[key] = tie
		}
	}
	for key := range s.Members {
		add(key)
	}
	for key := range s.Volumes {
		add(key)
	}
	for key := range s.Addresses {
		add(key)
	}
	return ties
}

// WithTiesUndone returns the state without the ties to addresses that taint_ids undoes: by listing the
// address or, if that is zonal, the last of its key's volumes.
func (s State) WithTiesUndone(d Desired) State {
	if len(d.TaintIDs) == 0 || len(s.Addresses) == 0 {
		return s
	}
	s = s.Clone()
	for key := range s.Addresses {
		address := s.firstAddress(key)
		losesAllData := s.AbandonsVolume(d, key) && len(s.VolumesOf(d, key)) == 0
		isUndone := d.TaintIDs[address.ID] || (losesAllData && address.Zone != "")
		if address.Use == Used && isUndone {
			address.Use = Untied
			s.putAddress(address)
		}
	}
	return s
}

// Wishing adds to the request that the key should stay with its address or, if taint_ids lists that, leave it.
func (s State) Wishing(d Desired, request schedule.Request) schedule.Request {
	address := s.AddressOf(d, request.Key)
	switch {
	case address.Zone == "" || request.Prefer != "":
	case d.TaintIDs[address.ID]:
		request.Avoid = append(slices.Clone(request.Avoid), address.Zone)
	default:
		request.Prefer = address.Zone
	}
	return request
}

// ToHandOver lists the IDs of what the key's next machine needs, and an earlier one may have. The
// cloud's word that it has not is believed only of a machine that taint_ids lists.
func (s State) ToHandOver(d Desired, key string, earlier Retiree) []string {
	machine := earlier.Machine
	if host := s.TieOf(d, key).Host; host != "" && host == machine.ID {
		return []string{host}
	}
	mayHave := func(b cloud.Belonging) bool {
		isInReach := b.Zone == "" || machine.Zone == "" || b.Zone == machine.Zone
		return b.Holder == machine.ID || (earlier.Key == key && isInReach && !d.Taints(machine))
	}
	ids := VolumeIDs(cloud.Keep(s.VolumesOf(d, key), func(v Volume) bool { return mayHave(v.Belonging) }))
	address := s.AddressOf(d, key)
	hasOtherAddress := machine.PrivateIP != "" && machine.PrivateIP != address.PrivateIP
	if address.Use == Used && !hasOtherAddress && mayHave(address.Belonging) {
		ids = append(ids, address.ID)
	}
	return ids
}

// IsPredecessor reports whether the earlier machine must go before the key's next one is built.
func (s State) IsPredecessor(d Desired, key string, earlier Retiree) bool {
	return len(s.ToHandOver(d, key, earlier)) > 0
}

// HandsOver reports whether the member's machine must go before the key's next one is built.
func (s State) HandsOver(d Desired, key string) bool {
	return s.IsPredecessor(d, key, Retiree{Key: key, Machine: s.Members[key].Machine})
}

// suitsTie reports whether the machine is where its key must be.
func (s State) suitsTie(d Desired, retiree Retiree) bool {
	tie := s.TieOf(d, retiree.Key)
	if tie.Host != "" {
		return retiree.Machine.ID == tie.Host
	}
	return !tie.Holds() || retiree.Machine.Zone == tie.Zone
}

// LeavesHost reports whether taint_ids sends the key away from the host that it keeps.
func (s State) LeavesHost(d Desired, key string) bool {
	host, found := s.lastHost(key)
	return found && d.KeepsHost() && d.TaintIDs[host.ID]
}
