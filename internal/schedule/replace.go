package schedule

import "cmp"

// Replacement is a machine that is to give way to a new one.
type Replacement struct {
	Key    string
	From   string // its zone
	Target string // the zone meant for the new one, if that is another
	// Move says that the only point is to reach Target.
	Move bool
}

// ReplacementRequests confines one batch of new machines, so that replacing them
// cannot worsen the spread. A tied key has no choice. A move goes to its target or
// nowhere. A machine that must leave its zone may go anywhere. Any other goes to its
// target or its own zone or, if those have no room, to a zone that is as good. zoneByKey
// is the whole group, the batch included.
func (s *Scheduler) ReplacementRequests(zoneByKey map[string]string, batch []Replacement) []Request {
	counts := s.spreadOf(zoneByKey)
	requests := make([]Request, len(batch))
	for i, r := range batch {
		switch {
		case s.tieOf(r.Key).Holds():
			requests[i] = Request{Key: r.Key}
		case r.Move:
			requests[i] = s.moveRequest(r)
		case s.MustLeave(r.Key, r.From):
			requests[i] = Request{Key: r.Key, Prefer: r.Target}
		default:
			requests[i] = s.confinedRequest(r, counts)
		}
	}
	return requests
}

func (s *Scheduler) moveRequest(r Replacement) Request {
	closed := map[string]string{}
	for _, zone := range s.inventory.Zones.Names() {
		if zone != r.Target {
			closed[zone] = "not the zone that the move is for"
		}
	}
	return Request{Key: r.Key, Closed: closed}
}

// confinedRequest also counts the machine in every zone where it may end up, so that
// the rest of the batch allows for that.
func (s *Scheduler) confinedRequest(r Replacement, counts spread) Request {
	demand := s.group.DemandOf(r.Key)
	request := Request{Key: r.Key, Prefer: cmp.Or(r.Target, r.From), Closed: map[string]string{}}
	var asGood []string
	for _, zone := range s.inventory.Zones.Names() {
		if zone == request.Prefer || zone == r.From {
			continue
		}
		keepsGroupEven := s.gain(counts.all, r.From, zone) >= 0
		keepsLikeEven := s.gain(counts.like[demand.SpreadKey], r.From, zone) >= 0
		if keepsGroupEven && keepsLikeEven {
			asGood = append(asGood, zone)
		} else {
			request.Closed[zone] = "a replacement here would worsen the spread"
		}
	}

	if len(asGood) > 0 {
		counts.add(demand, r.From, -1)
	}
	for _, zone := range asGood {
		counts.add(demand, zone, 1)
	}
	return request
}
