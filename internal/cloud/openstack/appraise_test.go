package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

// appraisalCase wants one refusal and one caveat with these texts, or none where they are empty.
type appraisalCase struct {
	constraints     string
	settings        func(*Settings)
	server          func(*rig) string
	refusal, caveat string
}

func runAppraisals(t *testing.T, cases map[string]appraisalCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				add := (*rig).foreign
				if test.server != nil {
					add = test.server
				}
				c := candidate(add(r), r.constrained(test.constraints))
				if test.settings != nil {
					editSettings(&c.Spec, test.settings)
				}
				r.fleet.TakeCalls()
				a := r.appraise(c)
				isText := func(text string) bool { return text != "" }
				r.wantClauses("refusals", a.Refusals, cloud.Keep([]string{test.refusal}, isText)...)
				r.wantClauses("caveats", a.Caveats, cloud.Keep([]string{test.caveat}, isText)...)
				equal(t, "changes", sim.Count(r.fleet.TakeCalls(), sim.Mark, sim.Start, sim.Delete), 0)
			})
		})
	}
}

func created(change func(*newServer)) func(*rig) string {
	return func(r *rig) string { return r.byHand(func(b *createBody) { change(&b.Server) }) }
}

func edited(change func(*sim.Machine)) func(*rig) string {
	return func(r *rig) string {
		id := r.foreign()
		r.edit(cloud.Machine{ID: id}, change)
		return id
	}
}

func TestAppraiseChecksThatMarksCanBeWritten(t *testing.T) {
	crowded := func(items, quota int) func(*rig) string {
		return func(r *rig) string {
			r.front.Configure(func(s *novaapi.Settings) { s.MetadataQuota = quota })
			return edited(func(m *sim.Machine) {
				for i := len(m.Meta); i < items; i++ {
					m.Meta[fmt.Sprint("item", i)] = "x"
				}
			})(r)
		}
	}
	runAppraisals(t, map[string]appraisalCase{
		"as asked": {},
		"shut off": {server: edited(func(m *sim.Machine) { m.Phase = sim.Stopped })},
		"locked":   {server: edited(func(m *sim.Machine) { m.Locked = true }), refusal: "openstack server unlock"},
		"odd":      {server: edited(func(m *sim.Machine) { m.Phase = sim.Odd }), refusal: "it is HIBERNATING"},
		"failed":   {server: edited(func(m *sim.Machine) { m.Phase = sim.Failed })}, // The caller refuses it.
		"busy": {refusal: "powering-off", server: func(r *rig) string {
			id := edited(func(m *sim.Machine) { m.HostIsDown = true })(r)
			r.send(nova, http.MethodPost, serverPath(id, "action"), stopBody{})
			return id
		}},
		"all tags used":    {server: func(r *rig) string { return r.byHand(tagged(maxTags)) }, refusal: "50 tags"},
		"just enough room": {server: crowded(122, 128)},
		"no room":          {server: crowded(123, 128), refusal: "129 items of metadata, and the quota is 128; remove 1"},
		"a low quota":      {server: crowded(5, 10), refusal: "the quota is 10"},
		"no quota":         {server: crowded(200, -1)},
		"Juju's":           {server: edited(func(m *sim.Machine) { m.Meta[jujuModelKey] = "1" }), caveat: "--keep-instance"},
	})
	run(t, func(r *rig) {
		c := candidate(crowded(122, 128)(r))
		c.Marks.GroupID = ""
		c.Labels = cloud.Labels{"team": "web", "env": "prod"}
		r.wantClauses("refusals with labels", r.appraise(c).Refusals, "129 items")
	})
}

func TestAppraiseChecksHardware(t *testing.T) {
	medium := created(func(s *newServer) { s.Flavor = novaapi.ID("flavor", "medium") })
	onVolume := func(r *rig) string { return r.byHand(r.onRootVolume(15, true)) }
	fast := func(s *Settings) { s.VolumeType = "fast" }
	runAppraisals(t, map[string]appraisalCase{
		"flavor by ID":  {constraints: "instance-type=" + novaapi.ID("flavor", "small")},
		"other flavor":  {constraints: "instance-type=medium", refusal: "flavor small, and instance-type asks for medium"},
		"cores":         {constraints: "cores=2", refusal: "1 of the 2 cores"},
		"memory":        {constraints: "mem=4G", refusal: "1G of the 4G of memory"},
		"local disk":    {constraints: "root-disk=20G", server: medium},
		"small disk":    {constraints: "root-disk=20G", refusal: "10G of the 20G of root disk", caveat: "will have medium"},
		"larger flavor": {server: medium, caveat: "flavor medium, and a rebuild will have small"},

		"volume":           {constraints: "root-disk-source=volume root-disk=15G", server: onVolume},
		"small volume":     {constraints: "root-disk-source=volume root-disk=16G", server: onVolume, refusal: "15G of the 16G"},
		"larger volume":    {constraints: "root-disk-source=volume", server: onVolume, caveat: "has 15G, and that of a rebuild will have 10G"},
		"volume forbidden": {constraints: "root-disk-source=local", server: onVolume, refusal: "boots from a volume"},
		"local forbidden":  {constraints: "root-disk-source=volume", refusal: "boots from a local disk"},
		"volume unasked":   {server: onVolume, caveat: "a rebuild will boot from a local disk"},
		"type on local":    {settings: fast, caveat: "a rebuild will boot from a volume"},
		"other type":       {constraints: "root-disk=15G", settings: fast, server: onVolume, caveat: "type standard"},
	})
}

func TestAppraiseChecksTheImage(t *testing.T) {
	from := func(i novaapi.Image) func(*rig) string {
		return func(r *rig) string {
			i.ID = novaapi.ID("image", "old")
			r.front.Configure(func(s *novaapi.Settings) { s.Images = append(s.Images, i) })
			return r.front.AddForeign(novaapi.User, "az1", "old")
		}
	}
	with := func(name string, pairs ...string) func(*rig) string {
		properties := map[string]string{}
		for pair := range slices.Chunk(pairs, 2) {
			properties[pair[0]] = pair[1]
		}
		return from(novaapi.Image{Name: name, Properties: properties})
	}
	deleted := func(r *rig) string { return r.front.AddForeign(novaapi.User, "az1", "deleted") }
	onKVM := func(add func(*rig) string) func(*rig) string {
		return func(r *rig) string {
			r.front.Configure(func(s *novaapi.Settings) { s.Images[1].Properties["hypervisor_type"] = "qemu" })
			return add(r)
		}
	}
	const jammy = "image-id=jammy"
	runAppraisals(t, map[string]appraisalCase{
		"another":           {server: with("golden"), refusal: `the image "golden"`},
		"an earlier upload": {server: from(novaapi.Image{Name: "debian", Hidden: true})},
		"deactivated":       {server: from(novaapi.Image{Name: "golden", Status: "deactivated"}), caveat: "is deactivated"},
		"deleted":           {server: deleted, caveat: "has been deleted"},

		"series by properties": {constraints: jammy, server: with("golden", "os_distro", "Ubuntu", "os_version", "22.04")},
		"series by name":       {constraints: jammy, server: with("auto-sync/ubuntu-jammy-amd64-server-20240101")},
		"version by name":      {constraints: jammy, server: with("Ubuntu 22.04.3 LTS")},
		"properties first":     {constraints: jammy, server: with("from jammy", "os_version", "24.04"), refusal: `"jammy" is asked for`},
		"another series":       {constraints: jammy, server: with("focal-server"), refusal: "focal-server"},
		"another distribution": {constraints: jammy, server: with("golden", "os_distro", "rocky"), refusal: "golden"},
		"another system":       {constraints: jammy, refusal: `the image "debian"`},
		"no series":            {constraints: jammy, server: with("golden"), caveat: "not checked to be jammy"},

		"arch":         {constraints: jammy + " arch=amd64", server: with("22.04", "architecture", "aarch64"), refusal: "is for arm64"},
		"virt-type":    {constraints: jammy + " virt-type=kvm", server: onKVM(with("22.04", "hypervisor_type", "lxc")), refusal: "lxc"},
		"no virt-type": {constraints: jammy + " virt-type=kvm", server: onKVM(with("22.04")), caveat: "names no hypervisor"},
		"on a volume": {
			constraints: jammy + " root-disk-source=volume", refusal: `the image "debian"`,
			server: func(r *rig) string { return r.byHand(r.onRootVolume(10, true)) },
		},
	})
}

func TestAppraiseChecksAddressesAndAccess(t *testing.T) {
	floating := func(r *rig) string {
		r.front.Configure(func(s *novaapi.Settings) { s.StaleAddresses = true })
		id := r.foreign()
		r.giveFloatingIP(id)
		return id
	}
	inLab := func(r *rig) string {
		return r.byHand(func(b *createBody) {
			b.Server.KeyPair, b.Server.ConfigDrive = "lab", true
			b.Server.SecurityGroups = []securityGroupChoice{{ID: "lab"}}
			b.Hints.ServerGroup = novaapi.ID("server group", "lab")
		})
	}
	only := func(zone string) func(*Settings) {
		return func(s *Settings) { *s = Settings{ZoneNetworks: map[string][]string{zone: {"private"}}} }
	}
	runAppraisals(t, map[string]appraisalCase{
		"public IP lacking":   {constraints: "allocate-public-ip=true", refusal: "it has no floating IP"},
		"public IP forbidden": {constraints: "allocate-public-ip=false", server: floating, refusal: "it has a floating IP"},
		"public IP":           {constraints: "allocate-public-ip=true", server: floating, caveat: "a new server gets another"},
		"public IP unasked":   {server: floating, caveat: "a new server gets none"},
		"public IP to come":   {settings: public, caveat: "only when it is rebuilt"},

		"networks":     {settings: func(s *Settings) { s.Networks = []string{"cramped", "private"} }, caveat: "will be cramped, private"},
		"its zone":     {settings: only("az1")},
		"another zone": {settings: only("az2"), refusal: "zone_networks has no entry"},

		"all alike": {server: inLab, settings: func(s *Settings) {
			s.KeyPair, s.ConfigDrive, s.ServerGroup = "lab", true, "lab"
			s.SecurityGroups = []string{novaapi.ID("security group", "lab")}
		}},
		"key pair":        {settings: func(s *Settings) { s.KeyPair = "lab" }, caveat: "key pair is none"},
		"server group":    {settings: func(s *Settings) { s.ServerGroup = "lab" }, caveat: "server group is none"},
		"config drive":    {settings: func(s *Settings) { s.ConfigDrive = true }, caveat: "has no config drive"},
		"security groups": {settings: func(s *Settings) { s.SecurityGroups = []string{"lab"} }, caveat: "groups are default"},
	})
	run(t, func(r *rig) {
		r.wantClauses("caveats", r.appraise(candidate(inLab(r))).Caveats,
			"will be default", "key pair is lab", "server group is lab", "it has a config drive")
	})
}

func TestAppraiseListsDisks(t *testing.T) {
	run(t, func(r *rig) {
		data := r.makeData()
		id := r.byHand(r.onRootVolume(10, true), withDevice(data.ID, notBootable, false))
		root := r.front.Disks()[1].ID
		a := r.appraise(candidate(id))
		equal(t, "disks", a.Disks, []cloud.Disk{{ID: root, Device: "/dev/vda", IsRoot: true}, {ID: data.ID, Device: "/dev/vdb"}})
		equal(t, "doomed volumes", a.Machine.DoomedVolumes, []string{root})
	})
}

func TestRootVolumeOfAServerThatShowsAnImage(t *testing.T) {
	s := server{ID: "s", Image: []byte(`{"id": "i"}`), Volumes: []attachedVolume{{ID: "v"}}}
	for device, want := range map[string]string{"/dev/vda": "v", "/dev/sda": "v", "/dev/vdb": "", "/dev/vdaa": ""} {
		v := volume{ID: "v", Bootable: "true", Holders: []volumeHolder{{Server: "s", Device: device}}}
		equal(t, "the root with "+device, s.rootVolume(map[string]volume{"v": v}).ID, want)
	}
}

func TestAppraiseExplainsWhatIsNoID(t *testing.T) {
	run(t, func(r *rig) {
		id := r.foreign()
		s := r.read(id)
		twins := []string{r.byHand(), r.byHand()}
		for typed, why := range map[string]string{
			s.Name:            "use its ID, " + id,
			s.Addresses[0].IP: "use its ID, " + id,
			"legacy":          strings.Join(twins, ", "),
			r.front.AddForeign("bob", "az1", "debian"): "has no server with that ID",
			id[1:]:    "is a UUID",
			"detail":  "is a UUID",
			"(.*/?#%": "is a UUID",
			"":        "is a UUID",
		} {
			m := r.appraise(candidate(typed)).Machine
			equal(t, "the state of "+typed, m.State, cloud.Gone)
			wantError(t, m.Fault, cloud.Invalid, why)
		}

		// An administrator is shown the servers of every project.
		r.answer(http.MethodGet, id, http.StatusOK,
			`{"server": {"id": "`+id+`", "tenant_id": "other", "status": "ACTIVE", "metadata": {}}}`)
		wantError(t, r.appraise(candidate(id)).Machine.Fault, cloud.Invalid, "has no server with that ID")
	})
}

func TestAppraiseDoesWithoutReadsThatAreDenied(t *testing.T) {
	for _, path := range []string{"/limits", "/os-server-groups", "/ports", "/floatingips"} {
		run(t, func(r *rig) {
			r.answer(http.MethodGet, path, http.StatusForbidden, `{"forbidden": {"message": "Policy doesn't allow it"}}`)
			a := r.appraise(candidate(r.foreign()))
			equal(t, "refusals and caveats without "+path, slices.Concat(a.Refusals, a.Caveats), nil)
		})
	}
}
