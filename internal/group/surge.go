package group

import "fmt"

// SurgeShortage explains, by key, the rolls whose new machine would find no host
// while the old one still runs, even if it were the only one to look.
func (f Forecast) SurgeShortage(p Plan) map[string]string {
	short, answers := map[string]string{}, map[string]string{}
	if !f.facts.ListsHosts || !f.desired.Pace().Surge {
		return short
	}
	for _, key := range p.Keys(Roll) {
		w, from := f.desired.Want(key), f.ZoneByKey[key]
		likeness := fmt.Sprint(w.Shape, w.Zones, from)
		answer, known := answers[likeness]
		if !known {
			orders := f.ReplacementOrders(f.ZoneByKey, []Replacement{{Key: key, From: from}})
			delete(f.ZoneByKey, key)
			if reasons, unplaced := f.Place(f.ZoneByKey, orders, nil).Unplaced[key]; unplaced {
				answer = f.Explain(key, reasons)
			}
			f.ZoneByKey[key], answers[likeness] = from, answer
		}
		if answer != "" {
			short[key] = answer
		}
	}
	return short
}
