package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// A server that the driver stopped and did not get to delete must not pass for one that a person
// stopped, which is left alone. So it is marked before the stop. The mark is in its description, since
// a server in ERROR takes neither metadata nor tags. Nova's log of actions then tells whose the last stop was.

const (
	// fenceMarkWord begins the description, and is followed by a fenceMark's fields. None of this may change.
	fenceMarkWord  = markPrefix + "stopped-for-deletion"
	maxDescription = 255

	// stopWindow is how soon after the mark a stop is the driver's own. It allows for repeats, and for clocks that differ.
	stopWindow = 5 * time.Minute
)

// wakingActions are those after which a server that was off may have run again.
var wakingActions = []string{
	"start", "reboot", "rebuild", "evacuate", "resume", "unpause", "rescue", "unrescue", "unshelve", "restore",
}

type fenceMark struct {
	at time.Time
	// after is the request ID of the server's last action before the mark.
	after string
}

// describe puts the mark before what the user has written.
func (m fenceMark) describe(usersText string) string {
	words := []string{fenceMarkWord, m.at.UTC().Format(time.RFC3339), m.after, usersText}
	text := []rune(strings.TrimSpace(strings.Join(words, " ")))
	return string(text[:min(len(text), maxDescription)])
}

// decodeFenceMark returns the zero mark for a description that has none.
func decodeFenceMark(description string) (mark fenceMark, usersText string) {
	const markWords = 3
	words := strings.SplitN(description, " ", markWords+1)
	if len(words) < markWords || words[0] != fenceMarkWord {
		return fenceMark{}, description
	}
	at, err := time.Parse(time.RFC3339, words[1])
	if err != nil {
		return fenceMark{}, description
	}
	return fenceMark{at: at, after: words[2]}, strings.Join(words[markWords:], "")
}

// explains reports whether the server is off because of the stop that followed the mark. The actions are newest first.
func (m fenceMark) explains(actions []serverAction) bool {
	since := slices.IndexFunc(actions, func(a serverAction) bool { return a.RequestID == m.after })
	isOwnStop := func(a serverAction) bool {
		began, known := parseVolumeTime(a.Began)
		return a.Name == "stop" && known && began.Before(m.at.Add(stopWindow))
	}
	wakes := func(a serverAction) bool { return slices.Contains(wakingActions, a.Name) }
	return since > 0 && slices.ContainsFunc(actions[:since], isOwnStop) && !slices.ContainsFunc(actions[:since], wakes)
}

type serverAction struct {
	Name      string `json:"action"`
	RequestID string `json:"request_id"`
	Began     string `json:"start_time"` // in UTC, and does not say so
}

// latestActions returns the first page of a server's actions, newest first. It is never empty.
func (d *Driver) latestActions(ctx context.Context, id string) ([]serverAction, error) {
	var reply struct{ InstanceActions []serverAction }
	err := d.doOnServer(ctx, id, request{
		what:    "list the actions of server " + id,
		service: nova,
		method:  http.MethodGet,
		path:    serverPath(id, "os-instance-actions"),
		reply:   &reply,
		lists:   true,
		checkReply: func() error {
			if len(reply.InstanceActions) == 0 {
				return errors.New("the reply lacks even the server's creation")
			}
			return nil
		},
	})
	return reply.InstanceActions, err
}

// descriptionBody is the body of PUT /servers/ID.
type descriptionBody struct {
	Server newDescription `json:"server"`
}

type newDescription struct {
	Description string `json:"description"`
}

func (d *Driver) markFenced(ctx context.Context, s server) error {
	actions, err := d.latestActions(ctx, s.ID)
	if err != nil {
		return err
	}
	mark := fenceMark{at: time.Now(), after: actions[0].RequestID}
	_, usersText := decodeFenceMark(s.Description)
	return d.doOnServer(ctx, s.ID, request{
		what:    "mark server " + s.ID + " before stopping it",
		service: nova,
		method:  http.MethodPut,
		path:    serverPath(s.ID),
		body:    descriptionBody{Server: newDescription{Description: mark.describe(usersText)}},
	})
}

// noteFenced finds out which of the servers are off because the driver stopped them.
func (d *Driver) noteFenced(ctx context.Context, servers map[string]server) error {
	var marked []server
	for id, s := range servers {
		mark, _ := decodeFenceMark(s.Description)
		if s.Status == statusShutOff && s.Task == "" && mark.after != "" && !d.notes.get(id).deleted() {
			marked = append(marked, s)
		}
	}
	return cmp.Or(cloud.EachIndex(len(marked), batchWidth, func(i int) error {
		s := marked[i]
		actions, err := d.latestActions(ctx, s.ID)
		mark, _ := decodeFenceMark(s.Description)
		d.notes.update(s.ID, func(n *note) { n.fenced = err == nil && mark.explains(actions) })
		if notFound(err) || errors.Is(err, errCellDown) || cloud.KindOf(err) == cloud.Denied {
			return nil // It is left alone for now.
		}
		return err
	})...)
}

func errLeftFenced() *cloud.Error {
	return cloud.Errorf(cloud.BootFailed, "an apply stopped the server in order to delete it, and did not get to "+
		"the delete; `openstack server start` brings it back")
}
