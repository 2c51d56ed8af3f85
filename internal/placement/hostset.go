package placement

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A hostSet holds indexes into one zone's hosts, as bits: index h is bit h%64 of word h/64.
type hostSet []uint64

func newHostSet(hosts int) hostSet { return make(hostSet, wordsFor(hosts)) }

func wordsFor(hosts int) int { return (hosts + 63) / 64 }

func (s hostSet) add(h int)      { s[h>>6] |= 1 << (h & 63) }
func (s hostSet) remove(h int)   { s[h>>6] &^= 1 << (h & 63) }
func (s hostSet) has(h int) bool { return s[h>>6]&(1<<(h&63)) != 0 }

func (s hostSet) size() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// union returns a new set.
func (s hostSet) union(other hostSet) hostSet {
	both := make(hostSet, len(s))
	for i, word := range s {
		both[i] = word | other[i]
	}
	return both
}

// fill adds every index, and some beyond the zone's hosts.
func (s hostSet) fill() {
	for i := range s {
		s[i] = math.MaxUint64
	}
}

func (s hostSet) removeAll(other hostSet) {
	for i, word := range other {
		s[i] &^= word
	}
}

// keepFrom removes the indexes from h up that are not in kept.
func (s hostSet) keepFrom(h int, kept hostSet) {
	if len(s) == 0 {
		return
	}
	below := uint64(1)<<(h&63) - 1
	s[h>>6] &= below | kept[h>>6]
	for i := h>>6 + 1; i < len(s); i++ {
		s[i] &= kept[i]
	}
}

// meet reports whether some index is in all three sets.
func meet(a, b, c hostSet) bool {
	for i, word := range a {
		if word&b[i]&c[i] != 0 {
			return true
		}
	}
	return false
}

// firstIn returns the lowest index that is in both s and other.
func (s hostSet) firstIn(other hostSet) (h int, ok bool) {
	for i, word := range s {
		inBoth := word & other[i]
		if inBoth != 0 {
			return i*64 + bits.TrailingZeros64(inBoth), true
		}
	}
	return 0, false
}

// firstNotIn returns the lowest index that is in s but not in other.
func (s hostSet) firstNotIn(other hostSet) (h int, ok bool) {
	for i, word := range s {
		onlyInS := word &^ other[i]
		if onlyInS != 0 {
			return i*64 + bits.TrailingZeros64(onlyInS), true
		}
	}
	return 0, false
}

// key is equal for equal sets of one zone.
func (s hostSet) key() string {
	out := make([]byte, 0, 8*len(s))
	for _, word := range s {
		out = binary.LittleEndian.AppendUint64(out, word)
	}
	return string(out)
}
