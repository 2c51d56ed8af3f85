package cloud

import "time"

// SurveyRequest says what a survey must find out.
type SurveyRequest struct {
	Specs []Spec
	// Hosts and HostIDs ask for Survey.Hosts, where the cloud lists hosts. Each host is costly to read.
	Hosts   []HostSelection
	HostIDs []HostIDs
	// Census asks for Survey.Census. Where hosts are listed, it may come from an earlier survey's reads.
	Census bool
}

// HostSelection asks for the hosts that meet one of the specs. The survey may have others too.
type HostSelection struct {
	Specs  []Spec   // if there is none, any host will do
	Zones  []string // if there is none, any zone will do
	Status HostStatus
	// After says that only a read begun after then may answer. If it is zero, any read of the driver's may.
	After time.Time
}

// HostStatus says which hosts a selection has, by whether they are in use.
type HostStatus int

// The statuses.
const (
	FreeHosts HostStatus = iota
	FreeAndBusyHosts
)

// HostIDs asks for hosts whatever they are like. The survey lacks those that the credentials do not see.
type HostIDs struct {
	IDs []string
	// After is as for a HostSelection.
	After time.Time
}

// Survey is the zones of a cloud and the room in them.
type Survey struct {
	Zones []Zone // sorted by name

	// Unfit has one entry per requested spec: the zones that can never serve it,
	// each with the reason. A cloud that lists hosts leaves it nil.
	Unfit []map[string]string

	// ListsHosts says that every machine needs one of Hosts. Otherwise capacity
	// is learnt only from refusals. Where hosts are listed, a machine's ID is its
	// host's ID.
	ListsHosts bool
	// Hosts, sorted by ID, reflects every launch of this driver that ended before the survey began, and every
	// List. It reflects what others have done only up to HostsReadAt.
	Hosts []Host
	// HostsReadAt is when the oldest of the listings began that answer the selections.
	HostsReadAt time.Time
	// ImageLimits has one entry per requested spec, where hosts are listed.
	ImageLimits []ImageLimit
	// FreeStatus is the cloud's word for a free host, for messages. It is set
	// where hosts are listed.
	FreeStatus string

	// Census maps the ID of every live machine that the credentials see, of any
	// group or none, to its zone.
	Census map[string]string
}

// Zone is an availability zone. It is stored in private state.
type Zone struct {
	Name string `json:"name"`
	// ID is a second name that users may write in place of Name.
	ID string `json:"id,omitempty"`
	// Unavailable says why the zone takes no machines now. It is empty if it does.
	Unavailable string `json:"unavailable,omitempty"`
	// NamedOnly marks a zone that is used only when the user names it.
	NamedOnly bool `json:"named_only,omitempty"`
}
