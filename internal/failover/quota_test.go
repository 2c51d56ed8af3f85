package failover

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

func TestQuota(t *testing.T) {
	// Each letter is an event. r: a launch that began just now is refused; e: one that began
	// in the first epoch is; g: a machine goes; u: a machine comes up.
	tests := map[string]struct {
		events string
		want   QuotaState
	}{
		"never refused":                           {"gu", QuotaOpen},
		"refused":                                 {"r", QuotaSpent},
		"a machine went before the launch":        {"gr", QuotaSpent},
		"a machine went since":                    {"rg", QuotaFreed},
		"a machine went during the launch":        {"ge", QuotaFreed},
		"a late refusal does not undo a new one":  {"gre", QuotaSpent},
		"refusals of one epoch count once":        {"rrrrrg", QuotaFreed},
		"three epochs of refusals":                {"rgrgrg", QuotaFreed},
		"four":                                    {"rgrgrgrg", QuotaHopeless},
		"a surge with quota for one more goes on": {"rugrugrugrugrug", QuotaFreed},
		"a machine that comes up frees nothing":   {"ru", QuotaSpent},
	}
	for name, tt := range tests {
		h := newHistory()
		for _, event := range tt.events {
			refusal := failure(Quota, "a")
			switch event {
			case 'r':
				refusal.Began = h.Epoch()
				h.Record(refusal)
			case 'e':
				h.Record(refusal)
			case 'g':
				h.Removed("b", false)
			case 'u':
				h.CameUp(placement.Spot{Zone: "a"})
			}
		}
		state, err := h.Quota()
		equal(t, name, state, tt.want)
		equal(t, name+", has the refusal", err != nil, tt.want != QuotaOpen)
	}
}
