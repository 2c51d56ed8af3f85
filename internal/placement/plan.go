package placement

import "slices"

// A plan is a placement in numbers, before it is said which machine goes where.
type plan struct {
	cost     cost
	arrivals [][]int // by cohort and zone
	leftOver []int   // by cohort

	counts []int     // by zone: the whole group
	taken  []hostSet // by zone

	hosts   [][]int // by share: those for its arrivals, best first
	staying []int   // by share: residents that do not move
	reused  []int   // by share: machines that were given no free host
}

// emptyPlan places nothing.
func (m *model) emptyPlan() *plan {
	p := &plan{
		hosts:   make([][]int, len(m.shares)),
		staying: make([]int, len(m.shares)),
		reused:  make([]int, len(m.shares)),
	}
	for _, c := range m.cohorts {
		p.arrivals = append(p.arrivals, make([]int, len(m.zones)))
		p.leftOver = append(p.leftOver, len(c.machines))
	}
	for _, z := range m.zones {
		p.counts = append(p.counts, z.fixed)
		p.taken = append(p.taken, newHostSet(len(z.hosts)))
	}
	return p
}

// A tally counts the group's machines as they come and go.
type tally struct {
	*model
	inZone, inShare []int
}

// newTally starts from the fixed machines.
func (m *model) newTally() tally {
	t := tally{model: m}
	for _, z := range m.zones {
		t.inZone = append(t.inZone, z.fixed)
	}
	for _, s := range m.shares {
		t.inShare = append(t.inShare, s.fixed)
	}
	return t
}

func (t tally) add(s, n int) {
	t.inShare[s] += n
	t.inZone[t.shares[s].zone] += n
}

// price is the cost of one more machine in share s, on host h or none.
func (t tally) price(s, h int) cost {
	i := t.shares[s].zone
	z := &t.zones[i]
	c := z.cost(t.inZone[i])
	c[aimKind] = z.step.rise(t.inShare[s])
	if h != none {
		ofHost := z.hosts[h].cost()
		c.add(&ofHost)
	}
	return c
}

// A seat is where one machine goes. Either part may be none.
type seat struct{ share, host int }

func (m *model) spot(at seat) Spot {
	z := &m.zones[m.shares[at.share].zone]
	if at.host == none {
		return Spot{Zone: z.name}
	}
	return Spot{Zone: z.name, Host: z.hosts[at.host].id}
}

// cheapest returns the best of a cohort's seats, given the host, if any, that each
// zone offers.
func (t tally) cheapest(c int, offer func(z, s int) (h int, ok bool)) seat {
	best, lowest := seat{none, none}, cost{}
	for z, s := range t.cohorts[c].shares {
		if s == none {
			continue
		}
		if h, ok := offer(z, s); ok {
			if price := t.price(s, h); best.share == none || price.less(&lowest) {
				best, lowest = seat{s, h}, price
			}
		}
	}
	return best
}

// deal gives each machine in turn the best seat that the plan has left for its
// cohort. So early machines are spread as if later ones did not exist, and the
// last ones go without.
func (m *model) deal(p *plan) []seat {
	t := m.newTally()
	for s, n := range p.staying {
		t.add(s, n)
	}
	hosts := slices.Clone(p.hosts)
	dealt := m.emptyPlan().arrivals
	seats := make([]seat, len(m.cohortOf))
	for i, c := range m.cohortOf {
		at := t.cheapest(c, func(z, s int) (int, bool) {
			if len(hosts[s]) == 0 {
				return none, dealt[c][z] < p.arrivals[c][z]
			}
			return hosts[s][0], dealt[c][z] < p.arrivals[c][z]
		})
		if seats[i] = at; at.share == none {
			continue
		}
		t.add(at.share, 1)
		dealt[c][m.shares[at.share].zone]++
		if at.host != none {
			hosts[at.share] = hosts[at.share][1:]
		}
	}
	return seats
}

// freeHost returns the best host that p leaves for share s, or none if it needs none.
func (m *model) freeHost(p *plan, s int) (h int, ok bool) {
	if !m.listsHosts {
		return none, true
	}
	return m.shares[s].fits.firstNotIn(p.taken[m.shares[s].zone])
}

// admit adds to p a machine of cohort c that was left over.
func (m *model) admit(p *plan, c int, at seat) {
	z := m.shares[at.share].zone
	p.leftOver[c]--
	p.arrivals[c][z]++
	p.counts[z]++
	if at.host != none {
		p.taken[z].add(at.host)
		p.hosts[at.share] = append(p.hosts[at.share], at.host)
		slices.Sort(p.hosts[at.share])
	}
}
