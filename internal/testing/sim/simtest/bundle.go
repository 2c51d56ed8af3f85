package simtest

// BundleMachine is one machine of a bundle: its role, and the zone meant for it.
type BundleMachine struct{ Tag, Zone string }

// Constraints returns the machine's constraints, with or without its zone.
func (m BundleMachine) Constraints(pinned bool) string {
	if pinned {
		return "tags=" + m.Tag + " zones=" + m.Zone
	}
	return "tags=" + m.Tag
}

// LoggingBundle returns 18 machines of seven roles, over the zones default, zone2 and zone3.
func LoggingBundle() []BundleMachine {
	machines := []BundleMachine{{"nagios", "default"}, {"grafana", "default"}, {"prometheus", "zone3"}}
	for _, tag := range []string{"elastic", "vault", "graylog", "foundation-nodes", "foundation-nodes"} {
		for _, zone := range []string{"default", "zone2", "zone3"} {
			machines = append(machines, BundleMachine{tag, zone})
		}
	}
	return machines
}
