package placeholder

import (
	"strings"
	"testing"
)

// BenchmarkFill fills in 16 KiB of user data, as is done for each member of a group.
func BenchmarkFill(b *testing.B) {
	for name, line := range map[string]string{
		"plain":  "apt-get install -y some-package\n",
		"braces": `{"a": {"b": "${HOME}/bin/abc"}}` + "\n",
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(strings.Repeat(line, 128)+"{zoned.key}\n", 4)
			b.ReportAllocs()
			for b.Loop() {
				web.Fill(text)
			}
		})
	}
}
