package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

func TestMachinesPastTheEndOfAListStillGetTheirCauses(t *testing.T) {
	var unfinished, replaced provision.Report
	for i := range 200 {
		text := fmt.Sprintf("z1: the zone is full; request %d", i)
		if i >= 198 {
			text = fmt.Sprintf("z%d: the image is gone; request %[1]d", i)
		}
		shortfall := provision.Shortfall{Key: fmt.Sprint("m", i), Problems: []provision.Problem{{Text: text}}}
		unfinished.Unfinished = append(unfinished.Unfinished, shortfall)
		replaced.Roll = append(replaced.Roll, provision.FailedReplacement{Shortfall: shortfall, Setback: provision.NotUp})
	}
	for name, detail := range map[string]string{
		"a create":  outcome{report: unfinished}.nothingBuilt().Detail(),
		"an update": outcome{report: unfinished}.failures()[0].Detail(),
		"a roll":    setbacks(replaced.Roll),
	} {
		text := strings.Join(strings.Fields(detail), " ")
		contains(t, name, text, "machines m198, m199: z198, z199: the image is gone")
		contains(t, name, text, "TF_LOG_PROVIDER=WARN")
		equal(t, name+" gives the cause once", strings.Count(text, "the image is gone"), 1)
	}
}

func TestLongListsOfVolumesHaveEveryID(t *testing.T) {
	volumes := make([]group.Volume, 1200)
	for i := range volumes {
		volumes[i].ID = fmt.Sprintf("vol-%04d", i)
		volumes[i].Key = fmt.Sprint("web-", i)
		volumes[i].Name = "data"
	}
	for name, diagnostic := range map[string]diag.Diagnostic{
		"kept":      keptVolumesWarning("web", volumeLines(volumes)),
		"create":    createLeavesVolumes("web", []string{"a"}, volumes),
		"rename":    renameLeavesVolumes("web", volumes),
		"returning": returningVolumesWarning("web", volumes),
	} {
		text := diagnostic.Detail()
		for _, v := range volumes {
			if !strings.Contains(text, v.ID) {
				t.Errorf("%s: %s is not named", name, v.ID)
				break
			}
		}
		equal(t, name+" is compact", strings.Count(text, "\n") < len(volumes)/2, true)
	}
}
