package sim

// index spares a call from scanning every machine. The world's methods keep it true.
// Fleet.Do drops it, since a test may change anything.
type index struct {
	newest map[string]*Machine // by ID
	// changing has every machine that time alone can change, and perhaps others.
	changing []*Machine
}

func newIndex(machines []*Machine) *index {
	x := &index{newest: make(map[string]*Machine, len(machines))}
	for _, m := range machines {
		x.newest[m.ID] = m
		if m.changesWithTime() {
			x.changing = append(x.changing, m)
		}
	}
	return x
}

// watch notes that time is going to change the machine.
func (w *World) watch(m *Machine) {
	if w.index != nil {
		w.index.changing = append(w.index.changing, m)
	}
}

// changesWithTime counts a doomed machine that is stopped, since it may be started again.
func (m *Machine) changesWithTime() bool {
	isDoomed := m.death.Phase != "" && !m.Died && m.Phase != Gone
	return m.Phase == Booting || m.Phase == Deleting || isDoomed
}

// Edits counts the calls of Fleet.Do. What a front has worked out from the world holds while it stays the same.
func (w *World) Edits() int { return w.edits }
