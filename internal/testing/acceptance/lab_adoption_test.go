package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
)

// labMove is the story of twelve servers that move into the group web. A thirteenth moves into a
// group db beside it, with its data volume: in web, that would give every key a volume and forbid a surge.
type labMove struct {
	*estate
	web              map[string]string // server IDs by key
	db               string
	dataVolume       string
	port, floatingIP string
}

func TestLabAdoptsServersThatItDidNotLaunch(t *testing.T) {
	needLocal(t, onOpenStack)
	m := &labMove{estate: newEstate(newParallelRig(t, adoptingUser)), web: map[string]string{}}
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"build", m.build}, {"refuse", m.refuse}, {"adopt", m.adopt},
		{"import", m.reimport}, {"roll", m.roll}, {"destroy", m.destroy},
	} {
		t.Log(step.name)
		step.run()
	}
}

func (m *labMove) build() {
	var err error
	m.dataVolume, err = m.cloud.makeVolume(m.t.Context(), volumes.CreateOpts{Size: 1, AvailabilityZone: "az1"})
	must(m.t, err)
	m.port, m.floatingIP = m.makePublicPort()
	fromImage := servers.BlockDevice{
		SourceType: servers.SourceImage, UUID: m.imageID,
		DestinationType: servers.DestinationLocal, DeleteOnTermination: true,
	}
	data := servers.BlockDevice{
		SourceType: servers.SourceVolume, UUID: m.dataVolume, DestinationType: servers.DestinationVolume,
		BootIndex: -1, DeleteOnTermination: true,
	}
	m.db = m.create(servers.CreateOpts{
		Name: "database", AvailabilityZone: "az1", ImageRef: m.imageID, BlockDevice: []servers.BlockDevice{fromImage, data},
	})

	onVolume := fromImage
	onVolume.DestinationType = servers.DestinationVolume
	onVolume.VolumeSize = 10
	for i := range 12 {
		options := servers.CreateOpts{
			Name: fmt.Sprint("legacy-", i), AvailabilityZone: []string{"az1", "az3"}[i%2], ImageRef: m.imageID,
		}
		switch i {
		case 0:
			options.ImageRef = ""
			options.BlockDevice = []servers.BlockDevice{onVolume}
		case 11:
			options.Networks = []servers.Network{{Port: m.port}}
		}
		m.web[m.key(i)] = m.create(options)
	}
	m.awaitActive()
}

// declare configures both groups, each with its own line among its arguments.
func (m *labMove) declare(web, db, userData string) *rig {
	both := fmt.Sprintf("user_data = %q\nrolling_update { batch_size = 6 }", userData)
	m.Write("db.tf", fmt.Sprintf(`
resource "zoned_machine_group" "db" {
  name        = "db"
  size        = 1
  image       = %q
  constraints = %q
  %s
  %s

  data_volume {
    name     = "data"
    size     = 1
    existing = { "db-0" = %q }
  }

  openstack {
    %s
  }
}
`, m.image, m.constraints, db, both, m.dataVolume, m.cloudArguments))
	return m.rig.declare("size = 12", web, both)
}

func adoptArgument(ids map[string]string) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(ids)) {
		entries = append(entries, fmt.Sprintf("%q = %q", key, ids[key]))
	}
	return "adopt = { " + strings.Join(entries, ", ") + " }"
}

func (m *labMove) refuse() {
	before := m.ownersView("")
	locked := m.web[m.key(5)]
	must(m.t, servers.Lock(m.t.Context(), m.cloud.nova, locked).ExtractErr())
	m.declare(adoptArgument(m.web), adoptArgument(map[string]string{"db-0": m.db}), "first")
	m.apply().WantExit(1).Want(locked, "it is locked")
	equal(m.t, "the servers", m.ownersView(""), before)
	must(m.t, servers.Unlock(m.t.Context(), m.cloud.nova, locked).ExtractErr())
}

func (m *labMove) adopt() {
	before := m.ownersView("")
	m.apply().WantExit(0).Want("it boots from a volume", "its floating IP stays yours", "a port that was made apart").
		WantNo("its networks are", "its security groups are", "config drive", "were not checked")
	m.wantAdopted()
	equal(m.t, "the servers but for their marks", m.ownersView("zoned"), before)
	for id := range before {
		isLocking := func(action string) bool { return strings.HasSuffix(action, "lock") }
		equal(m.t, "what was done to "+id, slices.DeleteFunc(m.actions(id), isLocking), []string{"create"})
	}
	m.WantEmptyPlan()
}

func (m *labMove) wantAdopted() {
	m.t.Helper()
	g := m.accounted()
	for key, id := range m.web {
		got := g.Machines[key]
		equal(m.t, key, []string{got.ID, got.Status, got.ImageID}, []string{id, "running", m.imageID})
	}
	db := m.MustGroup("db").Machines["db-0"]
	equal(m.t, "db-0", []string{db.ID, db.Volumes["data"]}, []string{m.db, m.dataVolume})
}

func (m *labMove) reimport() {
	m.declare("", "", "first")
	m.run("state", "rm", address).WantExit(0)
	m.run("import", address, m.name).WantExit(0)
	m.apply().WantExit(0) // Nothing is rolled until an apply has matched the machines with the configuration.
	m.wantAdopted()
}

func (m *labMove) roll() {
	before := m.ownersView("")
	m.declare("", "", "second").converge(12)
	for id := range m.ownersView("") {
		equal(m.t, "what is left of an adopted server", before[id], "")
	}
	data, err := volumes.Get(m.t.Context(), m.cloud.cinder, m.dataVolume).Extract()
	must(m.t, err)
	equal(m.t, "who has the data volume", holders(*data), m.MustGroup("db").IDs())
}

func (m *labMove) destroy() {
	m.run("destroy", "-auto-approve").WantExit(0)
	held, err := m.cloud.holdings(m.t.Context())
	must(m.t, err)
	equal(m.t, "what the project holds", held,
		[]string{"ports/" + m.port, "floatingips/" + m.floatingIP, "volumes/" + m.dataVolume})
}
