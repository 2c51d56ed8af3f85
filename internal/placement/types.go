package placement

// Problem is everything that placement depends on, except the machines.
type Problem struct {
	Zones []Zone
	// ListsHosts says that each new machine needs one of Hosts. Otherwise an open
	// zone takes any number.
	ListsHosts bool
	Hosts      []Host // the free ones

	// MaxSkew, if above 0, leaves a machine unplaced rather than put it in a zone
	// that would end more than this many machines ahead of a zone that counts for
	// it. The whole group is counted. Counts are divided by the zones' weights,
	// scaled so that the smallest among the zones that count is 1.
	MaxSkew int
	// Seed orders zones that tie, through a hash of it and the zone's name.
	Seed string
}

// Zone is a zone of the cloud.
type Zone struct {
	Name   string
	Weight float64 // from 0.001 to 1000, and 0 means 1; twice the weight draws twice the machines
	// Load breaks ties ahead of the hash: the zone with less, counting the machines
	// being placed, goes first. It is 0 everywhere when ties go by hash alone.
	Load int
}

// Host is a free host.
type Host struct {
	ID     string
	Zone   string
	Size   int64 // smaller hosts are used first
	Failed bool  // it has failed a boot, so others are used first
	// Specialness, from 0 up, is how likely other groups are to need this very host. It outweighs the tie order.
	Specialness int
}

// Class describes interchangeable machines. They should all point to the same Class.
type Class struct {
	// Kind is equal for like machines, which are spread evenly among themselves.
	// Classes of one kind may differ in the zones and the hosts that they can use.
	Kind string
	// Zones has an entry for each of the problem's zones.
	Zones map[string]Access
	// Hosts indexes the hosts of the problem that fit, in whatever zone.
	Hosts []int
}

// Access is what one zone offers a class.
type Access struct {
	// Closed says why no machine of the class may go here. It is empty if one may.
	Closed string
	// Counts says that the zone counts toward MaxSkew, open or not.
	Counts bool
}

// Machine is a machine to place.
type Machine struct {
	Key   string
	Class *Class
}

// Placed is a machine that already has a zone. The problem need not list that zone.
type Placed struct {
	Key  string
	Kind string
	Zone string
}

// Spot is where a machine goes.
type Spot struct {
	Zone string
	Host string // empty unless the problem lists hosts
}

// Reason says why one zone did not take a machine.
type Reason struct {
	Zone, Text string
	// Gist, if it is set, is Text without its numbers, so that many zones can share it.
	Gist string
}

// NoHostFits is the text for an open zone in which no host fits the machine.
const NoHostFits = "no free host fits"

// Result has every machine in exactly one of its maps, by key.
type Result struct {
	Spots    map[string]Spot
	Unplaced map[string][]Reason // one reason per zone, sorted by zone; the machines of a class share a list
}
