package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Facts is what placement knows of the cloud: a fresh survey, or the snapshot of
// one. Its JSON form is stored in private state.
type Facts struct {
	Zones Zones `json:"zones,omitempty"`
	// Unfit maps a Want.Shape to the zones that can never serve it, and why.
	Unfit map[string]map[string]string `json:"unfit,omitempty"`

	ListsHosts bool    `json:"lists_hosts,omitempty"`
	Hosts      []Hosts `json:"hosts,omitempty"`
	// BusyHosts says that Hosts has the ones in use too.
	BusyHosts bool `json:"busy_hosts,omitempty"`

	// Loads counts the machines of any group or none, by zone.
	Loads map[string]int `json:"loads,omitempty"`
}

// Hosts is one host or, in a snapshot, several that differ only in name.
type Hosts struct {
	cloud.Host
	Count int `json:"count"`
	// vacated stands for the host of a machine about to be removed, of which the
	// survey told nothing. It is taken to fit anything.
	vacated bool
}

// SurveyRequest asks for the facts that placing the wants depends on.
func (d Desired) SurveyRequest(wants []Want, busyHosts bool) cloud.SurveyRequest {
	req := cloud.SurveyRequest{BusyHosts: busyHosts || d.MaxSkew > 0, Census: d.LeastLoaded}
	for _, w := range distinctShapes(wants) {
		req.Specs = append(req.Specs, w.Spec)
	}
	return req
}

func distinctShapes(wants []Want) []Want {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(wants), func(w Want) bool {
		defer func() { seen[w.Shape] = true }()
		return seen[w.Shape]
	})
}

// NewFacts reads the answer to a request.
func NewFacts(req cloud.SurveyRequest, survey cloud.Survey) Facts {
	f := Facts{Zones: survey.Zones, ListsHosts: survey.ListsHosts, BusyHosts: req.BusyHosts}
	for i, unfit := range survey.Unfit {
		if len(unfit) > 0 {
			if f.Unfit == nil {
				f.Unfit = map[string]map[string]string{}
			}
			f.Unfit[NewWant(req.Specs[i]).Shape] = unfit
		}
	}
	for _, h := range survey.Hosts {
		f.Hosts = append(f.Hosts, Hosts{Host: h, Count: 1})
	}
	if req.Census {
		f.Loads = map[string]int{}
		for _, zone := range survey.Census {
			f.Loads[zone]++
		}
	}
	return f
}

// Snapshot returns the facts in a size fit for state: like hosts become a count,
// but for the failed ones, which placement tells apart.
func (f Facts) Snapshot(failedHosts []string) Facts {
	classes := map[string]Hosts{}
	for _, h := range f.Hosts {
		h.Name = ""
		if !slices.Contains(failedHosts, h.ID) {
			h.ID = ""
		}
		key := fmt.Sprintf("%#v", h.Host)
		h.Count += classes[key].Count
		classes[key] = h
	}
	f.Hosts = nil
	for _, key := range slices.Sorted(maps.Keys(classes)) {
		f.Hosts = append(f.Hosts, classes[key])
	}
	return f
}

// Vacating returns the facts as they will be once the machines are removed.
func (f Facts) Vacating(machines []Record) Facts {
	if !f.ListsHosts || len(machines) == 0 {
		return f
	}
	f.Hosts = slices.Clone(f.Hosts)
	index := map[string]int{}
	for i, h := range f.Hosts {
		index[h.ID] = i
	}
	for _, m := range machines {
		if i, ok := index[m.ID]; ok {
			f.Hosts[i].Busy = ""
		} else {
			f.Hosts = append(f.Hosts, Hosts{Host: cloud.Host{ID: m.ID, Zone: m.Zone}, Count: 1, vacated: true})
		}
	}
	return f
}

// Reserving returns the facts with the hosts that others are about to take as busy.
func (f Facts) Reserving(reserved func(hostID string) bool) Facts {
	f.Hosts = slices.Clone(f.Hosts)
	for i, h := range f.Hosts {
		if h.Busy == "" && reserved(h.ID) {
			f.Hosts[i].Busy = "being allocated"
		}
	}
	return f
}
