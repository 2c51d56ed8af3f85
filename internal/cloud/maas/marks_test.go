package maas

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Machines outlive releases of the provider, so this format must never change.
func TestStoredMarks(t *testing.T) {
	simulate(t, func(r *rig) {
		req := requestFor("h1")
		req.Marks = cloud.Marks{Group: "Web.1", GroupID: "0123456789abcdef", Key: "vault/0", Spec: "aabbccddeeff", Trigger: "11223344"}
		req.Labels = cloud.Labels{"team": "db"}
		m, err := r.launch(req)
		if err != nil {
			r.Fatal(err)
		}
		want := map[string]string{
			"zoned-group": "Web.1", "zoned-id": "0123456789abcdef", "zoned-key": "vault/0",
			"zoned-spec": "aabbccddeeff", "zoned-trigger": "11223344", "zoned-serial": m.Serial, "team": "db",
		}
		got := r.fleet.Machines()[0].Meta
		agent := r.front.Options("h1").AgentName
		if !maps.Equal(got, want) || agent != "zoned:Web.1" || m.Marks != req.Marks {
			r.Errorf("stored %v and agent name %q, and read back %+v", got, agent, m.Marks)
		}
	})
}

func TestCheckLabels(t *testing.T) {
	var d Driver
	for key, value := range map[string]string{
		"a/b": "x", "": "x", "a b": "x", strings.Repeat("k", 256): "x", "zoned-id": "x", "zoned-later": "x",
		"op": "release", "oauth_token": "x", "empty": "", "nul": "\x00",
	} {
		wantError(t, d.CheckLabels(cloud.Labels{key: value}), cloud.Invalid, cloud.FieldLabels, key)
	}
	if err := d.CheckLabels(cloud.Labels{"Team_1.é-x": "a/b c\n", "zoned": "x", strings.Repeat("k", 255): "x"}); err != nil {
		t.Error(err)
	}
}

// Anyone with our user's key can write any annotation.
func FuzzMarks(f *testing.F) {
	f.Add(`{"zoned-group":"web","zoned-id":"0123456789abcdef","zoned-key":"a/0","zoned-serial":"s","team":"db"}`)
	f.Add(`{"zoned-id":"","zoned-later":"x","Zoned-Id":"y","":"z"}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, stored string) {
		var n node
		if json.Unmarshal([]byte(stored), &n.Annotations) != nil {
			t.Skip()
		}
		m := n.machine()
		if labelled := (node{Annotations: annotations(m.Labels)}); labelled.marks() != (cloud.Marks{}) || labelled.serial() != "" {
			t.Errorf("the labels %v hold marks", m.Labels)
		}
		again := node{Annotations: annotationsFor(m.Marks, m.Serial, m.Labels)}
		if !sameLaunch(m, again) {
			t.Errorf("%+v was read back as %+v", m, again.machine())
		}
		again.Annotations[markSerial] = m.Serial + "x"
		if sameLaunch(m, again) {
			t.Errorf("%+v was taken for a launch with another serial", m)
		}
	})
}
