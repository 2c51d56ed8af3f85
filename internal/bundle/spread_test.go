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
		{"a pair within a trio", "db:012 proxy:01", "db:012"},
		{"a pair across trios", "dash:03 db:012 mq:345", "db:012 mq:345"},
		{"a pair across fives", "dash:05 db:01234 mq:56789", "db:01234 mq:56789"},
		{"a pair across a seven", "dash:07 db:0123456", "dash:7 db:0123456"},
		{"pairs within a five", "a:01 b:23 db:01234", "db:01234"},
		{"pairs within a six", "a:03 agent:012345 b:14 c:25", "a:03 b:14 c:25"},
		{"hyperconverged", "api:234 dash:06 db:012 mon:678 mq:345 nova:012345678 osd:012345678", "db:012 mon:678 mq:345"},
		{"the trio with more applications", "a:123 db:012 mq:012", "a:3 db:012"},
		{"a chain of trios", "a:012 b:234 c:456 d:678 e:89x", "a:012 b:3 c:456 d:7 e:89x"},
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
