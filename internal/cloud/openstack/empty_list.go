package openstack

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// listCheckedByCount lists all of a project's things of one kind, and repeats an empty list while the
// count for their quota disputes it. A count can be stale, so a list that stays empty is believed in the end.
func listCheckedByCount[T item](
	ctx context.Context, list func() ([]T, error), count func(context.Context) (int, error),
) ([]T, error) {
	var items []T
	_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		items, err = list()
		if err != nil || len(items) > 0 {
			return cloud.Believed, err
		}
		return judgeEmptyList(count(ctx)), nil
	})
	return items, err
}

// judgeEmptyList weighs an empty list of a project's things against the count that is kept for their
// quota. A cloud that does not count them, or forbids the question, gives no reason for doubt.
func judgeEmptyList(counted int, err error) cloud.Belief {
	return cloud.DoubtIf(counted > 0 || cloud.MayPass(err))
}
