package bundle

import (
	"strings"
	"testing"
)

func TestSpreadGroups(t *testing.T) {
	// Each character is a machine.
	for _, tt := range []struct{ name, applications, want string }{
		{"pairs", "a:01 b:23 c:45", "a:01 b:23 c:45"},
		{"an extra on one machine", "db:012 dashboard:0 logs:1", "db:012"},
		{"clusters among many", "compute:012345678 db:012 queue:345", "compute:678 db:012 queue:345"},
		{"a pair within a trio", "db:012 proxy:01", "proxy:012"},
		{"pairs that overlap", "a:01 b:12", "a:012"},
		{"trios that overlap", "a:012 b:234", "a:012 b:34"},
		{"one machine left over", "db:012 compute:0123", "compute:3 db:012"},
		{"left for a larger application", "a:012 b:0123 c:34567", "a:012 c:34567"},
		{"several units on one machine", "a:000 b:01 c:2", "b:01 c:2"},
	} {
		machinesOf := map[string][]string{}
		for field := range strings.FieldsSeq(tt.applications) {
			name, machines, _ := strings.Cut(field, ":")
			machinesOf[name] = strings.Split(machines, "")
		}
		groupOf := spreadGroups(machinesOf)
		machinesIn := map[string]string{}
		for _, key := range sortedKeys(groupOf) {
			machinesIn[groupOf[key]] += key
		}
		var got []string
		for _, name := range sortedKeys(machinesIn) {
			got = append(got, name+":"+machinesIn[name])
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %v; want %s", tt.name, got, tt.want)
		}
	}
}
