package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const maxBatchIDs = 500

// inBatches runs do on the IDs of the machines that share a key and are not
// gone, and returns the errors that it gives, in the machines' order.
func inBatches[K comparable](machines []cloud.Machine, keyOf func(cloud.Machine) K, do func(K, []string) map[string]error) []error {
	batches := map[K][]int{}
	for i, m := range machines {
		if m.State != cloud.Gone {
			batches[keyOf(m)] = append(batches[keyOf(m)], i)
		}
	}
	errs := make([]error, len(machines))
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for key, indexes := range batches {
		workers.Go(func() error {
			ids := make([]string, len(indexes))
			for n, i := range indexes {
				ids[n] = machines[i].ID
			}
			failed := do(key, slices.Compact(slices.Sorted(slices.Values(ids))))
			for _, i := range indexes {
				errs[i] = failed[machines[i].ID]
			}
			return nil
		})
	}
	_ = workers.Wait()
	return errs
}

// changeInstances makes a change that is safe to repeat, and returns the errors
// by ID. An instance that EC2 does not find counts as gone, which is no error,
// unless it was seen lately: then the change waits for EC2 to catch up.
func (d *Driver) changeInstances(ctx context.Context, ids []string, change func([]string) error) map[string]error {
	failed := map[string]error{}
	_ = cloud.Retry(ctx, func() (lag error) {
		refused := isolate(ids, change)
		maps.DeleteFunc(failed, func(_ string, err error) bool { return isNotFound(err) })
		ids = nil
		for id, err := range refused {
			if !isNotFound(err) {
				failed[id] = err
			} else if d.lastSeen.isRecent(id) {
				lag = cloud.Errorf(cloud.Transient, "instance %s exists, but EC2 does not find it yet; apply again in a few minutes: %w", id, err)
				ids, failed[id] = append(ids, id), lag
			}
		}
		return lag
	})
	return failed
}

func isNotFound(err error) bool { return hasCode(err, "InvalidInstanceID.NotFound") }

// isolate runs do on the IDs in as few batches as it can, and returns the errors
// by ID. EC2 refuses a whole request for one bad instance, so the instances that
// a refusal names are set aside, or else the batch is halved, and the rest go on.
func isolate(ids []string, do func([]string) error) map[string]error {
	failed := map[string]error{}
	for queue := slices.Collect(slices.Chunk(ids, maxBatchIDs)); len(queue) > 0; queue = queue[1:] {
		batch := queue[0]
		err := do(batch)
		if err == nil {
			continue
		}
		if len(batch) == 1 || !isAboutOneInstance(err) {
			maps.Copy(failed, failAll(batch, err))
			continue
		}
		named, rest := partitionNamed(batch, refusalOf(err).message)
		maps.Copy(failed, failAll(named, err))
		if len(named) == 0 {
			queue = append(queue, batch[:len(batch)/2], batch[len(batch)/2:])
		} else if len(rest) > 0 {
			queue = append(queue, rest)
		}
	}
	return failed
}

func isAboutOneInstance(err error) bool {
	return hasCode(err, "InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed", "InvalidVolume.NotFound",
		"IncorrectInstanceState", "OperationNotPermitted", "TagLimitExceeded", "UnauthorizedOperation")
}

func partitionNamed(ids []string, message string) (named, rest []string) {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(message, func(r rune) bool { return strings.ContainsRune(` '",./[]`, r) }) {
		words[word] = true
	}
	for _, id := range ids {
		if words[id] {
			named = append(named, id)
		} else {
			rest = append(rest, id)
		}
	}
	return named, rest
}

func failAll(ids []string, err error) map[string]error {
	failed := make(map[string]error, len(ids))
	for _, id := range ids {
		failed[id] = err
	}
	return failed
}
