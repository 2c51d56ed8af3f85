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

// rise is what a machine added to n others adds to the sum of n²/weight. Growing,
// shrinking and moving all rank zones by it, so that none undoes another's work.
func (s step) rise(n int) int64 { return s.level(2*n + 1) }

// steps converts weights, read to six decimal places. The result is exact unless
// they have no common multiple up to maxStep; then it is within 1 part in 100,000.
func steps(weights []float64) []step {
	if len(weights) == 0 {
		return nil
	}
	whole := wholeWeights(weights)
	scale, lightest := commonMultiple(whole), slices.Min(whole)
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
		whole[i] = int64(math.Round(min(max(w, 0.001), 1000) * 1e6))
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
		a, b = b, a%b
	}
	return a
}

// stepsByName covers the problem's zones and the others named, which weigh 1.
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
		names, weights = append(names, name), append(weights, weight)
	}
	byName := make(map[string]step, len(names))
	for i, s := range steps(weights) {
		byName[names[i]] = s
	}
	return byName
}
