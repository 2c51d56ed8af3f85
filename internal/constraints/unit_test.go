package constraints

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSizesInTheUnitOfAMinimum(t *testing.T) {
	for mib, want := range map[int64]string{
		0: "0G", 64: "0.06G", 512: "0.5G", 1023: "0.99G", 1025: "1G", 10 << 10: "10G", 1 << 20: "1024G",
	} {
		if got := UnitFor(8 << 10).Format(mib); got != want {
			t.Errorf("%d MiB beside 8G is %q; want %q", mib, got, want)
		}
	}
}

func TestAShortfallNeverLooksLikeEnough(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		minimum := rapid.Int64Range(1, 1<<20).Draw(rt, "number") << rapid.SampledFrom([]int{0, 10, 20}).Draw(rt, "shift")
		short := minimum - rapid.Int64Range(1, minimum).Draw(rt, "shortfall")
		unit := UnitFor(minimum)
		if shown, _ := parseSize(unit.Format(minimum)); shown != minimum {
			rt.Fatalf("a minimum of %d MiB is shown as %s", minimum, unit.Format(minimum))
		}
		if shown, err := parseSize(unit.Format(short)); err != nil || shown >= minimum {
			rt.Fatalf("%d MiB is shown as %s beside %s", short, unit.Format(short), unit.Format(minimum))
		}
	})
}
