package group

import (
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// KeptAddress is what is remembered of one of a key's addresses. It is stored in private state.
type KeptAddress struct {
	cloud.Address
	Key string `json:"key"`
	Use Use    `json:"use,omitempty"`
}

// Use says how far anyone depends on an address. Its values are stored.
type Use string

// The uses.
const (
	// Unused is for one that was made for a machine which has not run. It ties nothing.
	Unused Use = ""
	// Used is for one that a machine has run with, or been told of.
	Used Use = "used"
	// Untied is for a used one that the key keeps only if its next machine can simply have it.
	Untied Use = "untied"
)

// Describe names the address for a message, as in "eni-1 (10.0.0.4 of web-0)".
func (a KeptAddress) Describe() string { return a.ID + " (" + a.PrivateIP + " of " + a.Key + ")" }

// AddressOf returns the address that the key keeps. Its ID is empty if there is none.
func (s State) AddressOf(d Desired, key string) KeptAddress {
	if !d.KeepAddress {
		return KeptAddress{}
	}
	return s.firstAddress(key)
}

func (s State) firstAddress(key string) KeptAddress {
	if len(s.Addresses[key]) == 0 {
		return KeptAddress{}
	}
	return s.Addresses[key][0]
}

// AllAddresses lists the addresses in the order of their keys.
func (s State) AllAddresses() []KeptAddress { return flatten(s.Addresses) }

// putAddress adds the address behind its key's others, or replaces the one of its ID.
func (s *State) putAddress(a KeptAddress) {
	if s.Addresses == nil {
		s.Addresses = map[string][]KeptAddress{}
	}
	i := slices.IndexFunc(s.Addresses[a.Key], func(other KeptAddress) bool { return other.ID == a.ID })
	if i < 0 {
		s.Addresses[a.Key] = append(s.Addresses[a.Key], a)
	} else {
		s.Addresses[a.Key][i] = a
	}
}

// GiveAddress makes the address its key's own. Any other that the key has is then to be released.
func (s *State) GiveAddress(key string, address cloud.Address) {
	kept := KeptAddress{Address: address, Key: key}
	// It may have taken over a public part that others depend on.
	if s.firstAddress(key).Use != Unused {
		kept.Use = Untied
	}
	for _, other := range s.Addresses[key] {
		if other.ID == address.ID {
			kept.Use = other.Use
		}
	}
	s.putFirst(kept)
}

func (s *State) putFirst(a KeptAddress) {
	s.putAddress(a)
	others := cloud.Keep(s.Addresses[a.Key], func(other KeptAddress) bool { return other.ID != a.ID })
	s.Addresses[a.Key] = append([]KeptAddress{a}, others...)
}

// UseAddress notes that a machine has run with the key's address of that IP, or been told of it. That
// makes it the key's own, unless a later one has been announced to the key's peers.
func (s *State) UseAddress(key, privateIP string) {
	i := slices.IndexFunc(s.Addresses[key], func(a KeptAddress) bool { return a.PrivateIP == privateIP })
	if i < 0 || privateIP == "" {
		return
	}
	address := s.Addresses[key][i]
	isSuperseded := address.Use != Unused && s.firstAddress(key).Use == Used
	address.Use = Used
	if isSuperseded {
		s.putAddress(address)
	} else {
		s.putFirst(address)
	}
}

// DropAddress forgets the address.
func (s *State) DropAddress(a KeptAddress) {
	s.Addresses[a.Key] = cloud.Keep(s.Addresses[a.Key], func(other KeptAddress) bool { return other.ID != a.ID })
	if len(s.Addresses[a.Key]) == 0 {
		delete(s.Addresses, a.Key)
	}
}

// Peers returns what {zoned.peers} stands for among the keys.
func (s State) Peers(keys []string) string {
	var peers []string
	for _, key := range keys {
		if address := s.firstAddress(key); address.PrivateIP != "" {
			peers = append(peers, key+"="+address.PrivateIP)
		}
	}
	return strings.Join(peers, ",")
}

// SurplusAddresses lists those that no member keeps, and that no machine of the state has.
func (s State) SurplusAddresses(d Desired) []KeptAddress {
	if len(s.Addresses) == 0 {
		return nil
	}
	isOurs := s.recordedIDs()
	return cloud.Keep(s.AllAddresses(), func(a KeptAddress) bool {
		mayBeLaunchedWith := s.Members[a.Key].HasMachine() || !s.Unsettled.IsZero()
		own := s.AddressOf(d, a.Key)
		isKept := own.ID == a.ID && (a.Use != Unused || mayBeLaunchedWith)
		lacksPublicPart := own.Use != Unused && own.PublicIP == ""
		awaitsPublicPart := lacksPublicPart && d.SpecOf(a.Key).Spec.FitOf(own.Address) == cloud.FitsPrivate
		isNeeded := s.Has(a.Key) && (isKept || (awaitsPublicPart && a.PublicIP != ""))
		return !isNeeded && !isOurs[a.Holder]
	})
}

// MayChangeAddress reports whether the key has an address that its next machine may lack, although d keeps addresses.
func (s State) MayChangeAddress(d Desired, key string) bool {
	member := s.Members[key]
	address := s.AddressOf(d, key)
	runsWithAnother := member.HasRun() && member.Machine.PrivateIP != address.PrivateIP
	isOutgrown := address.Use == Used && d.SpecOf(key).Spec.FitOf(address.Address) != cloud.FitsWhole
	mayChangeZone := address.Zone != "" && d.NamesUnseenVolume(s, key)
	return runsWithAnother || isOutgrown || mayChangeZone || address.Use == Untied
}
