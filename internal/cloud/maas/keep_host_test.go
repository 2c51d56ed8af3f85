package maas

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

var keepingHosts = cloud.Spec{Settings: Settings{KeepHost: true}}

func TestCheckRefusesWhatAKeyCannotKeep(t *testing.T) {
	simulate(t, func(r *rig) {
		for field, spec := range map[cloud.Field]cloud.Spec{
			cloud.FieldDataVolume:  {Volumes: []cloud.VolumeSpec{{Name: "data"}}},
			cloud.FieldKeepAddress: {KeepsAddress: true},
			FieldKeepHost:          {Settings: Settings{KeepHost: true, EraseMode: EraseQuick}},
		} {
			wantError(r.T, r.Check(r.Context(), spec), cloud.Invalid, field, "keep_host")
		}
		if err := r.Check(r.Context(), keepingHosts); err != nil || len(r.Warnings(r.Context(), keepingHosts)) != 1 {
			r.Errorf("keep_host alone gives %v, or not just the warning about deployments", err)
		}
	})
}

func TestKeepHostIsRefusedWhereEveryReleaseErases(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.EraseOnEveryRelease()
		wantError(r.T, r.Check(r.Context(), keepingHosts), cloud.Invalid, FieldKeepHost, eraseSetting)
		if err := r.Check(r.Context(), cloud.Spec{}); err != nil {
			r.Errorf("without keep_host, Check = %v", err)
		}
		r.running("h1")
		r.wantWipe(Settings{}, "secure")
	})
}

func TestAnEraseSettingThatIsWithheldWarnsAndAnOutageStops(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.SetScript(always(sim.Outage, sim.Read))
		wantError(r.T, r.Check(r.Context(), keepingHosts), cloud.Transient, "", eraseSetting)

		r.fleet.SetScript(always(sim.None))
		r.front.WithholdSettings()
		err := r.Check(r.Context(), keepingHosts)
		if warnings := r.Warnings(r.Context(), keepingHosts); err != nil || len(warnings) != 2 {
			r.Errorf("Check = %v, Warnings = %v", err, warnings)
		}
	})
}

func TestKeepHostNeitherTakesNorReleasesAVMOfAVMHost(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks("h1", maasapi.Quirks{Virtual: true})
		r.front.SetQuirks("h2", maasapi.Quirks{Virtual: true})
		survey, err := r.Survey(r.Context(), hostsNow(cloud.FreeHosts))
		fit := cloud.Keep(survey.Hosts, func(h cloud.Host) bool { return h.Meets(keepingHosts.Needs()) })
		if err != nil || len(fit) != 1 || fit[0].ID != "h3" {
			r.Errorf("the hosts that fit are %v, %v", fit, err)
		}

		release := func(m cloud.Machine) error { return r.Delete(r.Context(), sim.Deletions(m), keepingHosts.Settings)[0] }
		ran := r.running("h1")
		wantError(r.T, release(ran), cloud.Denied, "", "without keep_host")
		r.wantPhase("h1", sim.Running)
		r.wantRemovable(ran)

		req := requestFor("h2")
		req.Spec.Settings = keepingHosts.Settings
		taken, err := r.launch(req)
		wantError(r.T, err, cloud.BootFailed, "", "as a VM of a MAAS VM host")
		if err := release(taken); err != nil {
			r.Errorf("a VM that was never deployed is not released: %v", err)
		}
	})
}
