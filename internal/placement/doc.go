// Package placement assigns machines to availability zones. It does no I/O and
// gives equal results for equal input in any order, so that plan and apply agree.
//
// [Assign] places new machines, [Rebalance] moves existing ones, and [Shrink] picks
// some to remove. [Reorder] swaps the zones of new machines where they tie.
//
// # Evenness
//
// Assign, Rebalance and Shrink want the least sum of n²/weight, where n is a zone's
// count of machines. That sum is least when the counts are in the ratio of the weights.
// Shrink gets there by taking from the fullest zone each time. Assign and Rebalance need
// a solver, because a machine that takes its best host may leave another with none that fits.
//
// # Terms
//
//   - A fixed machine has a zone and keeps it. A movable one has a zone, and either
//     stays or arrives in another. A new one either arrives in a zone or is unplaced.
//   - A bucket is the machines of one kind in one zone. Spreading like machines means
//     keeping the buckets of a kind even.
//   - A lane is the machines of a bucket that fit the same hosts. Most buckets have one.
//     A bucket is contested if it has several, and its zone has other buckets.
//   - A machine set is machines that the solver need not tell apart: they may go to the
//     same lanes, the same zones count toward their MaxSkew, and if they are movable
//     they start in the same bucket.
//   - A zone's level is how full it is for its weight. Each machine raises the level by
//     the zone's step, which is 1/weight scaled to a whole number.
//
// # How the solver works
//
// First the input becomes a model (model.go), in which zones, hosts, buckets and
// machine sets are numbered in a way that does not depend on the order of the input.
//
// The model is solved as a minimum-cost flow (solve.go, flow.go). Each machine is one
// unit, sent along the cheapest path through this network:
//
//	machine set → bucket → host → zone → sink
//
// The fuller a bucket or zone is, the more the next unit through it costs, so the
// cheapest flow is the most even one. A path may reroute earlier units, which is how
// one machine gives up a host that another needs. A cost is a list of amounts, one for
// each aim in order of importance (cost.go). The result is a solution: how many
// machines of each set go to each zone, and which hosts each bucket gets.
//
// Finding a path may mean visiting every bucket, so the time grows about in line with the
// machines while the kinds are few, and with the square of the kinds when they are many.
//
// A flow cannot express two rules: MaxSkew, and that a move may not use a host which
// another move vacates. If a solution breaks one, a search (search.go) solves the
// model again under narrower limits, such as "at most 4 machines in this zone", and
// keeps the cheapest solution that breaks neither.
//
// Nor can a flow charge for a contested bucket as a whole, and still know which lane each
// machine came by. Another search (search_lanes.go) reconciles a flow that does the one
// with a flow that does the other.
//
// Last, each machine in turn gets the best spot that the solution has left for its
// set (spots.go). For a new machine that gets none, each zone gives a reason (reasons.go).
package placement
