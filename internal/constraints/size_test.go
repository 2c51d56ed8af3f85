package constraints

import (
	"strings"
	"testing"
)

func TestSizesAreMiBInPowersOf1024(t *testing.T) {
	for text, want := range map[string]int64{
		"512": 512, "512M": 512, "512MiB": 512, "8G": 8192, "8g": 8192, "8GB": 8192, "8GiB": 8192, "8Gi": 8192, "08G": 8192,
		"1.5G": 1536, ".5G": 512, "2.G": 2048, "1T": 1 << 20, "1P": 1 << 30, "1024P": 1 << 40,
		"0.1": 1, "1.1G": 1127, // A minimum rounds up.
	} {
		if got := mustParse(t, "mem="+text).Value().MemMiB; got != want {
			t.Errorf("mem=%s is %d MiB; want %d", text, got, want)
		}
	}
}

func TestBadSizesAreRefused(t *testing.T) {
	for want, texts := range map[string][]string{
		"is not a size":              {"G", ".", "-1G", "8K", "8B", "8GG", "1e3", "0x10", "1,5G", "1.2.3", "NaN", "Inf"},
		"is over the limit of 1024P": {"1025P", strings.Repeat("9", 400)},
	} {
		for _, text := range texts {
			if _, err := Parse("mem=" + text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("mem=%s gave error %v; want one with %q", text, err, want)
			}
		}
	}
}

func TestFormatSizeUsesTheLargestWholeUnit(t *testing.T) {
	for mib, want := range map[int64]string{
		0: "0M", 1023: "1023M", 1024: "1G", 1536: "1536M", 3 << 20: "3T", 1 << 30: "1P", 1 << 40: "1024P",
	} {
		if got := FormatSize(mib); got != want {
			t.Errorf("FormatSize(%d) = %q; want %q", mib, got, want)
		}
	}
}
