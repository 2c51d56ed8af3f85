package maas

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The stored form of the marks, which later releases must still read.
const (
	// agentPrefix keeps a group's name apart from what other tools put in agent_name.
	agentPrefix = "zoned:"

	markPrefix  = "zoned-"
	markGroup   = markPrefix + "group"
	markGroupID = markPrefix + "id"
	markKey     = markPrefix + "key"
	markSpec    = markPrefix + "spec"
	markTrigger = markPrefix + "trigger"
	markSerial  = markPrefix + "serial"
	// markUndeployed tells a repeated release that the first one found nothing to erase.
	markUndeployed = markPrefix + "undeployed"

	// Only an adopted machine has these, which are explained in adopted.go. The first is the ID of the
	// node's newest event at the time, or 0. The second is that of its installation result, if it had one.
	markAdopted      = markPrefix + "adopted"
	markInstallation = markPrefix + "installation"
)

// agentName is the one mark that allocate itself sets. The others are annotations.
func agentName(group string) string { return agentPrefix + group }

// newSerial returns a random serial, which tells one launch on a host from the next.
func newSerial() string { return strings.ToLower(rand.Text()[:16]) }

// annotations are a node's workload annotations: the marks and the labels.
type annotations map[string]string

// annotationsFor returns the annotations of a new machine. Empty values are left out.
func annotationsFor(marks cloud.Marks, serial string, labels cloud.Labels) annotations {
	a := annotations{}
	maps.Copy(a, labels)
	a[markGroup] = marks.Group
	a[markGroupID] = marks.GroupID
	a[markKey] = marks.Key
	a[markSpec] = marks.Spec
	a[markTrigger] = marks.Trigger
	a[markSerial] = serial
	maps.DeleteFunc(a, func(_, value string) bool { return value == "" })
	return a
}

// replacing returns the annotations with an empty value for each other key of old.
func (a annotations) replacing(old annotations) annotations {
	changes := annotations{}
	for key := range old {
		changes[key] = ""
	}
	maps.Copy(changes, a)
	return changes
}

// marksOnly leaves out the labels, and whatever other tools have written.
func (a annotations) marksOnly() annotations {
	marks := maps.Clone(a)
	maps.DeleteFunc(marks, func(key, _ string) bool { return !strings.HasPrefix(key, markPrefix) })
	return marks
}

// form is the body that sets the annotations, and deletes the empty ones.
func (a annotations) form() url.Values {
	form := url.Values{}
	for key, value := range a {
		form.Set(key, value)
	}
	return form
}

const opSetAnnotations = "set_workload_annotations"

// setAnnotations tries once to merge annotations into those of a node, and returns the node.
func (d *Driver) setAnnotations(ctx context.Context, id string, a annotations) (node, error) {
	return d.api.post(ctx, machinePath(id), opSetAnnotations, a.form())
}

// marks returns the node's marks. If no annotation names the group, the agent name may.
func (n node) marks() cloud.Marks {
	return cloud.Marks{
		Group:   cmp.Or(n.Annotations[markGroup], n.agentGroup),
		GroupID: n.Annotations[markGroupID],
		Key:     n.Annotations[markKey],
		Spec:    n.Annotations[markSpec],
		Trigger: n.Annotations[markTrigger],
	}
}

func (n node) serial() string { return n.Annotations[markSerial] }
