package placement

import (
	"math"
	"slices"
)

// A step is how much fuller one machine makes a zone: the inverse of the zone's
// weight, scaled to a whole number so that equally full zones tie exactly.
type step int64

// maxStep leaves room in an int64 for sums of squared counts.
const maxStep = 1 << 36

// level is how full n machines make the zone.
func (s step) level(n int) int64 { return int64(n) * int64(s) }

// machinesToReach is the fewest machines that fill the zone to the level or above.
func (s step) machinesToReach(level int64) int { return int((level + int64(s) - 1) / int64(s)) }

// machinesWithin is the most machines that keep the zone at the level or below.
func (s step) machinesWithin(level int64) int { return int(level / int64(s)) }

// costOfNext is what one machine after n others adds to the sum of n²/weight, given
// that (n+1)² - n² = 2n+1. Growing, shrinking and moving all rank zones by it, so
// that none undoes another's work.
func (s step) costOfNext(n int) int64 { return s.level(2*n + 1) }

// steps returns the step for each weight, read to six decimal places. The result is
// exact unless the weights have no common multiple up to maxStep; then it is within
// 1 part in 100,000.
func steps(weights []float64) []step {
	if len(weights) == 0 {
		return nil
	}
	whole := wholeWeights(weights)
	scale := commonMultiple(whole)
	lightest := slices.Min(whole)
	out := make([]step, len(whole))
	for i, w := range whole {
		if scale > 0 {
			out[i] = step(scale / w)
		} else {
			out[i] = step(math.Round(maxStep * float64(lightest) / float64(w)))
		}
	}
	return out
}

// wholeWeights returns the smallest whole numbers in the ratio of weights.
func wholeWeights(weights []float64) []int64 {
	whole := make([]int64, len(weights))
	var divisor int64
	for i, w := range weights {
		if w <= 0 || math.IsNaN(w) {
			w = 1
		}
		clamped := min(max(w, 0.001), 1000)
		whole[i] = int64(math.Round(clamped * 1e6))
		divisor = gcd(divisor, whole[i])
	}
	for i := range whole {
		whole[i] /= divisor
	}
	return whole
}

// commonMultiple returns the least common multiple, or 0 if it is above maxStep.
func commonMultiple(numbers []int64) int64 {
	multiple := int64(1)
	for _, n := range numbers {
		factor := n / gcd(multiple, n)
		if multiple > maxStep/factor {
			return 0
		}
		multiple *= factor
	}
	return multiple
}

func gcd(a, b int64) int64 {
	for b != 0 {
		remainder := a % b
		a = b
		b = remainder
	}
	return a
}

// stepsByName returns the steps of the problem's zones and of the others named.
// A zone that the problem does not list weighs 1.
func stepsByName(p Problem, others []string) map[string]step {
	weightOf := make(map[string]float64, len(p.Zones))
	for _, name := range others {
		weightOf[name] = 1
	}
	for _, z := range p.Zones {
		weightOf[z.Name] = z.Weight
	}
	var names []string
	var weights []float64
	for name, weight := range weightOf {
		names = append(names, name)
		weights = append(weights, weight)
	}
	byName := make(map[string]step, len(names))
	for i, s := range steps(weights) {
		byName[names[i]] = s
	}
	return byName
}
