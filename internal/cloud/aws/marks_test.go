package aws

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Instances carry these tags for years: every release must read them.
func TestStoredFormat(t *testing.T) {
	const long = "a-key-of-the-greatest-length-that-a-member-of-any-group-can-get"
	keys := []string{"web-0", "web-3", "web-06", "db/1", "db/12", "7", "8", long, long[1:], long[2:], "last-but-one-of-all-of-them-9", "last-but-one-of-all-of-them-10", "n7", "n10", "n13", "n16", "n17"}
	want := map[string]string{
		"Name":           "web",
		"team":           "ops",
		"zoned:group":    "web",
		"zoned:group-id": "0123456789abcdef",
		"zoned:spec":     "00112233aabb",
		"zoned:keys:0":   "web-0 @3=0a1b2c3d @06 db/1 @12 7 8 " + long + " " + long[1:] + " " + long[2:] + " last-but-one-of-all-of-them-9",
		"zoned:keys:11":  "last-but-one-of-all-of-them-10 n7 +3x3 @17",
	}
	simulate(t, func(r *rig) {
		requests := web(len(keys), jammy(), "z1")
		for i, key := range keys {
			requests[i].Marks.Key, requests[i].Marks.Spec, requests[i].Labels = key, "00112233aabb", cloud.Labels{"team": "ops"}
		}
		requests[1].Marks.Trigger = "0a1b2c3d"
		for i, m := range r.launch(requests) {
			r.change(m.ID, func(m *sim.Machine) {
				if !maps.Equal(m.Meta, want) {
					r.Fatalf("tags are\n%q, want\n%q", m.Meta, want)
				}
			})
			if got := decodeMarks(want, i); got != requests[i].Marks {
				r.Errorf("index %d reads as %+v, want %+v", i, got, requests[i].Marks)
			}
		}
	})
}

func TestMarksSurviveStorageAndNeverSwap(t *testing.T) {
	member := rapid.Custom(func(t *rapid.T) cloud.Marks {
		return cloud.Marks{
			Group: "web", GroupID: testGroupID, Spec: "00112233aabb",
			Key:     rapid.OneOf(rapid.StringMatching(`(web-|db/)?[0-9]{1,3}|web-`), rapid.StringMatching(`[A-Za-z0-9._/-]{1,63}`)).Draw(t, "key"),
			Trigger: rapid.StringMatching(`([0-9a-f]{8})?`).Draw(t, "trigger"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		batch := rapid.SliceOfN(member, rapid.IntRange(1, 150).Draw(t, "least"), 300).Draw(t, "batch")
		for range rapid.IntRange(0, 5).Draw(t, "series") {
			from, step := rapid.IntRange(0, len(batch)-1).Draw(t, "from"), rapid.IntRange(-1, 12).Draw(t, "step")
			for i := range min(len(batch)-from, rapid.IntRange(1, 40).Draw(t, "count")) {
				batch[from+i].Key, batch[from+i].Trigger = "web-"+strconv.Itoa(95+i*step), ""
			}
		}
		tags, n := encodeMarks(batch)
		for name, value := range tags {
			if len(value) > maxTagValue || len(tags) > 3+maxKeysTags || n < 1 {
				t.Fatalf("%d tags hold %d keys, and %s is %q", len(tags), n, name, value)
			}
		}
		damaged := maps.Clone(tags)
		delete(damaged, keysTag+strconv.Itoa(rapid.IntRange(0, n).Draw(t, "lost")))
		for i, want := range batch[:n] {
			if got := decodeMarks(tags, i); got != want {
				t.Fatalf("index %d of %q reads as %+v, want %+v", i, tags, got, want)
			}
			if got := decodeMarks(damaged, i); got != want && got.Key != "" {
				t.Fatalf("index %d of %q reads as another's key, %q", i, damaged, got.Key)
			}
		}
		if got := decodeMarks(tags, n); got.Key != "" {
			t.Fatalf("an index beyond the batch has key %q", got.Key)
		}
	})
}

func FuzzDecodeMarks(f *testing.F) {
	f.Add("web", testGroupID, "0", "web-0 @3=0a1b2c3d", 1)
	f.Add("web", testGroupID, "0", "web-9 +3x40 @7 +1x2", 42)
	f.Add("web", "", "4", "@1 @2", 5)
	f.Add("web", "ZZ", "-1", "a==b  c", -1)
	f.Add("*", testGroupID, "+0", "7 @8", 1)
	f.Fuzz(func(t *testing.T, group, groupID, first, keys string, index int) {
		marks := decodeMarks(map[string]string{groupTag: group, groupIDTag: groupID, keysTag + first: keys}, index)
		if marks.Group == "" && marks != (cloud.Marks{}) || marks.Key == "" && marks.Trigger != "" || len(marks.Key) > cloud.MaxKeyLength {
			t.Fatalf("decoded %+v", marks)
		}
		tags, _ := encodeMarks([]cloud.Marks{marks})
		if again := decodeMarks(tags, 0); again != marks {
			t.Fatalf("%+v is stored as %q and read as %+v", marks, tags, again)
		}
	})
}
