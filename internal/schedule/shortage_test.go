package schedule

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func TestAShortageIsOneSentenceWithSizesInOneUnit(t *testing.T) {
	inv := withHosts("a1")
	inv.Hosts[0].Cores = 1
	inv.Hosts[0].MemMiB = 16383
	inv.Hosts[0].RootDiskMiB = 95367
	inv.Hosts[0].Tags = []string{"old"}
	for asked, want := range map[string]string{
		"cores=1 mem=8G root-disk=100G": "has 1 core, 8G of memory and 100G of root disk; a1 is free with 93.13G of root disk",
		"cores=8 mem=16G":               "has 8 cores and 16G of memory; a1 is free with 1 core and 15.99G of memory",
		"mem=16385M":                    "has 16385M of memory; a1 is free with 16383M of memory",
		"root-disk=1T":                  "has 1024G of root disk; a1 is free with 93.13G of root disk",
		"tags=gpu":                      "has tag gpu; a1 is free without it",
		"tags=gpu,old":                  "has tag gpu and tag old; a1 is free without tag gpu",
		"tags=gpu,^old cores=2":         "has tag gpu and 2 cores, and is without tag old; a1 is free without tag gpu, and with tag old and 1 core",
	} {
		layer, err := constraints.Parse(asked)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, asked, New(groupOf(nil), inv).wording(demandOf(layer.Value()), "a", inDetail).shortage(), "no free machine "+want)
	}
}
