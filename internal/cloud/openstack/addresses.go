package openstack

import (
	"bytes"
	"encoding/json"
	"slices"
)

type addressType string

const (
	fixedAddress    addressType = "fixed"
	floatingAddress addressType = "floating"
)

type address struct {
	Version int         `json:"version"`
	IP      string      `json:"addr"`
	Type    addressType `json:"OS-EXT-IPS:type"`
	network string      // its name
}

// addresses are in the order of the interfaces, which Nova gives only as the order
// of an object's keys.
type addresses []address

func (a *addresses) UnmarshalJSON(data []byte) error {
	*a = nil
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil { // the opening brace
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var onNetwork []address
		if err := decoder.Decode(&onNetwork); err != nil {
			return err
		}
		for _, one := range onNetwork {
			one.network, _ = name.(string)
			*a = append(*a, one)
		}
	}
	return nil
}

// first returns the first address of a type, IPv4 before IPv6.
func (a addresses) first(wanted addressType) string {
	firstIPv6 := ""
	for _, candidate := range a {
		if candidate.Type != wanted {
			continue
		}
		if candidate.Version == 4 {
			return candidate.IP
		}
		if firstIPv6 == "" {
			firstIPv6 = candidate.IP
		}
	}
	return firstIPv6
}

// networks returns the names of the networks, each once.
func (a addresses) networks() []string {
	names := make([]string, len(a))
	for i, one := range a {
		names[i] = one.network
	}
	return slices.Compact(names)
}

func (a addresses) all() []string {
	ips := make([]string, len(a))
	for i, one := range a {
		ips[i] = one.IP
	}
	return ips
}
