package provision_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// memoryCloud is a driver with no API behind it, so that what a run costs is the engine's alone.
// All that it does is done at once, and each launch answers by itself, as on MAAS and OpenStack.
type memoryCloud struct {
	// Driver is nil. It stands for the calls that no measured run makes.
	cloud.Driver

	mu        sync.Mutex
	serial    int
	hosts     []cloud.Host // nil unless the cloud lists hosts
	machines  map[string]cloud.Machine
	targets   cloud.Conditions
	volumes   map[string]cloud.Volume
	addresses map[string]cloud.Address
	// fullZone, unless it is empty, refuses every launch.
	fullZone string
	// belongingsListed counts the volumes and addresses in all listings so far.
	belongingsListed int
}

var memoryZones = []cloud.Zone{{Name: "z1"}, {Name: "z2"}, {Name: "z3"}}

func newMemoryCloud(hosts int) *memoryCloud {
	c := &memoryCloud{
		machines:  map[string]cloud.Machine{},
		targets:   cloud.Conditions{},
		volumes:   map[string]cloud.Volume{},
		addresses: map[string]cloud.Address{},
	}
	for i := range hosts {
		id := fmt.Sprint("host", i)
		c.hosts = append(c.hosts, cloud.Host{ID: id, Name: id, Zone: memoryZones[i%len(memoryZones)].Name})
	}
	return c
}

// lock returns the function that unlocks. That also yields, so that the run takes in each answer by itself.
func (c *memoryCloud) lock() (unlock func()) {
	c.mu.Lock()
	return func() {
		c.mu.Unlock()
		runtime.Gosched()
	}
}

func (c *memoryCloud) newID(kind string) string {
	c.serial++
	return fmt.Sprint(kind, "-", c.serial)
}

func (c *memoryCloud) newIP() string {
	c.serial++
	return fmt.Sprintf("10.%d.%d.%d", c.serial>>16, c.serial>>8&0xff, c.serial&0xff)
}

func (*memoryCloud) Account(context.Context) (string, error) { return "memory", nil }
func (*memoryCloud) Check(context.Context, cloud.Spec) error { return nil }
func (*memoryCloud) BootLimit() time.Duration                { return time.Hour }
func (*memoryCloud) Release(context.Context, string) error   { return nil }

func (c *memoryCloud) Survey(context.Context, cloud.SurveyRequest) (cloud.Survey, error) {
	defer c.lock()()
	hosts := slices.Clone(c.hosts)
	for i, host := range hosts {
		if _, isBusy := c.machines[host.ID]; isBusy {
			hosts[i].Busy = "Deployed"
		}
	}
	return cloud.Survey{Zones: memoryZones, ListsHosts: hosts != nil, Hosts: hosts, FreeStatus: "Ready"}, nil
}

func (c *memoryCloud) List(_ context.Context, query cloud.Query) ([]cloud.Machine, error) {
	defer c.lock()()
	listed := make([]cloud.Machine, 0, len(query.IDs))
	for _, id := range query.IDs {
		m, exists := c.machines[id]
		if !exists {
			m = cloud.Machine{ID: id, State: cloud.Gone}
		}
		listed = append(listed, m)
	}
	return listed, nil
}

func (c *memoryCloud) Launch(_ context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	for i, request := range requests {
		if request.Zone == c.fullZone {
			report(i, cloud.Machine{}, cloud.Errorf(cloud.NoCapacity, "the zone is full"))
			runtime.Gosched()
		} else {
			report(i, c.launch(request), nil)
		}
	}
}

func (c *memoryCloud) launch(request cloud.Request) cloud.Machine {
	defer c.lock()()
	m := cloud.Machine{
		ID: request.Host, Serial: c.newID("serial"), Marks: request.Marks, State: cloud.Running, Scheduled: true,
		Zone: request.Zone, PrivateIP: c.newIP(), Labels: request.Labels,
	}
	if m.ID == "" {
		m.ID = c.newID("machine")
	}
	if address := request.Address; address.ID != "" {
		m.PrivateIP = address.PrivateIP
		address.Holder = m.ID
		c.addresses[address.ID] = address
	}
	c.machines[m.ID] = m
	return m
}

func (c *memoryCloud) fail(id string) {
	defer c.lock()()
	m := c.machines[id]
	m.State = cloud.Failed
	c.machines[id] = m
}

func (c *memoryCloud) Relabel(_ context.Context, machines []cloud.Machine, set cloud.Labels, _ []string) []error {
	defer c.lock()()
	for _, m := range machines {
		m.Labels = set
		c.machines[m.ID] = m
	}
	return make([]error, len(machines))
}

func (c *memoryCloud) Delete(_ context.Context, deletions []cloud.Deletion, _ cloud.Settings) []error {
	defer c.lock()()
	for _, deletion := range deletions {
		delete(c.machines, deletion.Machine.ID)
	}
	return make([]error, len(deletions))
}

func (*memoryCloud) FindBalancer(_ context.Context, b cloud.Balancer) (cloud.Balancer, error) {
	return b, nil
}

func (c *memoryCloud) Targets(context.Context, cloud.TargetQuery) (cloud.Conditions, error) {
	defer c.lock()()
	return maps.Clone(c.targets), nil
}

func (c *memoryCloud) Register(_ context.Context, _ cloud.Balancer, machines []cloud.Machine) []error {
	defer c.lock()()
	for _, m := range machines {
		c.targets[m.ID] = cloud.Condition{Health: cloud.Healthy}
	}
	return make([]error, len(machines))
}

func (*memoryCloud) Drain(context.Context, cloud.TargetQuery) error { return nil }

func (c *memoryCloud) Deregister(_ context.Context, query cloud.TargetQuery) error {
	defer c.lock()()
	for _, id := range query.IDs {
		delete(c.targets, id)
	}
	return nil
}

func (c *memoryCloud) ListBelongings(context.Context, cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	defer c.lock()()
	var list cloud.BelongingsList
	for _, v := range c.volumes {
		v.Belonging = c.current(v.Belonging)
		list.Volumes = append(list.Volumes, v)
	}
	for _, a := range c.addresses {
		a.Belonging = c.current(a.Belonging)
		list.Addresses = append(list.Addresses, a)
	}
	c.belongingsListed += len(list.Volumes) + len(list.Addresses)
	return list, nil
}

// current frees a belonging whose holder has gone.
func (c *memoryCloud) current(b cloud.Belonging) cloud.Belonging {
	b.State = cloud.BelongingHeld
	if _, isHeld := c.machines[b.Holder]; !isHeld {
		b.State = cloud.BelongingFree
		b.Holder = ""
	}
	return b
}

func (c *memoryCloud) newBelonging(owner cloud.Owner, zone string) cloud.Belonging {
	return cloud.Belonging{ID: c.newID("belonging"), Owner: owner, Zone: zone, State: cloud.BelongingFree}
}

func (c *memoryCloud) MakeVolume(_ context.Context, request cloud.VolumeRequest) (cloud.Volume, error) {
	defer c.lock()()
	v := cloud.Volume{Belonging: c.newBelonging(request.Owner, request.Zone), SizeGiB: request.Spec.SizeGiB}
	c.volumes[v.ID] = v
	return v, nil
}

func (c *memoryCloud) AttachVolume(_ context.Context, v cloud.Volume, _ cloud.VolumeSpec, machineID string) error {
	defer c.lock()()
	v.Holder = machineID
	c.volumes[v.ID] = v
	return nil
}

func (c *memoryCloud) DeleteVolume(_ context.Context, v cloud.Volume) error {
	defer c.lock()()
	delete(c.volumes, v.ID)
	return nil
}

func (c *memoryCloud) KeepAddress(_ context.Context, request cloud.AddressRequest) (cloud.Address, error) {
	defer c.lock()()
	if request.Had.Serves(request.Zone) {
		return request.Had, nil
	}
	a := cloud.Address{Belonging: c.newBelonging(request.Owner, request.Zone), PrivateIP: c.newIP()}
	c.addresses[a.ID] = a
	return a, nil
}

func (c *memoryCloud) ReleaseAddress(_ context.Context, a cloud.Address) error {
	defer c.lock()()
	delete(c.addresses, a.ID)
	return nil
}
