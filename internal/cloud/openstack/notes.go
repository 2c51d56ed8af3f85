package openstack

import (
	"sync"
	"time"
)

// note is what this driver remembers of a server between calls: facts that Nova
// does not show every time, or that a cloud.Machine cannot carry. Notes are not
// stored. Another process learns the same again, at the cost of more calls.
type note struct {
	fault *fault // fetched by ID, because lists leave it out

	// listedUnder is the group whose list should have had it when it was last read, if any.
	listedUnder string

	// adopted says that its name need not start with its group's. Nova shows no marks once it is deleted.
	adopted bool

	// withoutFloatingIP says that the server's marks ask for none, so Delete need not look for one.
	withoutFloatingIP bool
	// floatingIP is the address that Neutron shows on the server. Nova may take a while to show it.
	floatingIP string

	// doomedVolume is the ID of a root volume of the driver's making that is to go with the server.
	doomedVolume string

	// failingSince is when requests about it began to fail with a 500, if they still do.
	failingSince time.Time

	// fenced says that it was off because the driver had stopped it, when it was last listed as off.
	fenced bool

	// createdAt is when this driver began to create it. It is zero for any other server.
	createdAt time.Time

	// deletedAt is when the first delete that Nova accepted was sent.
	deletedAt time.Time
	// softDeleted says that it is soft-deleted, so that only a forced delete removes it.
	softDeleted bool
	// leftToCloud says that it is soft-deleted and that the user may not force it.
	leftToCloud bool
}

func (n note) deleted() bool { return !n.deletedAt.IsZero() }

// notebook holds a note per server ID. The zero value is ready for use.
type notebook struct {
	mu    sync.Mutex
	notes map[string]note
}

func (b *notebook) get(id string) note {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notes[id]
}

// count returns how many servers the driver has heard of.
func (b *notebook) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.notes)
}

// witness returns the ID of a server that a list of the group is expected to have, or "".
func (b *notebook) witness(group string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, n := range b.notes {
		if n.listedUnder == group && !n.deleted() {
			return id
		}
	}
	return ""
}

// update changes a note and returns it.
func (b *notebook) update(id string, change func(*note)) note {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.notes == nil {
		b.notes = map[string]note{}
	}
	n := b.notes[id]
	change(&n)
	b.notes[id] = n
	return n
}
