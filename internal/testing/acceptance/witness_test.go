package acceptance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

// witness reads and changes a cloud through its API, and shares no code with the
// drivers. It spells out the stored marks again, which pins their format.
type witness interface {
	// machines returns, by ID, those that exist and are marked with the group's name.
	// It checks each mark itself, since cleaning up deletes whatever it returns.
	machines(ctx context.Context, group string) (map[string]sighting, error)
	// remove begins to delete a machine. Repeating it is safe.
	remove(ctx context.Context, id string) error
}

// auditor is a witness that can list everything in the account that a group could leak.
type auditor interface {
	holdings(ctx context.Context) ([]string, error)
}

// sighting is what a witness sees of a machine.
type sighting struct {
	zone      string
	running   bool
	addresses []string
	labels    map[string]string
}

func newWitness(t *testing.T, env map[string]string) witness {
	t.Helper()
	switch target.cloud {
	case onMAAS:
		return newMAASWitness(t, env)
	case onOpenStack:
		return newOpenStackWitness(t, env)
	default:
		return newAWSWitness(t)
	}
}

func wantEmptyIfLocal(t *testing.T, w witness) {
	t.Helper()
	if a, ok := w.(auditor); ok && target.local {
		held, err := a.holdings(t.Context())
		must(t, err)
		equal(t, "what the account holds", held, nil)
	}
}

func wantMachines(t *testing.T, w witness, group string, sortedIDs []string) {
	t.Helper()
	must(t, within(target.lag(), func() error {
		seen, err := w.machines(t.Context(), group)
		if ids := slices.Sorted(maps.Keys(seen)); err == nil && !slices.Equal(ids, sortedIDs) {
			return fmt.Errorf("the cloud has machines %v of group %s; want %v", ids, group, sortedIDs)
		}
		return err
	}))
}

// removeAtEnd removes the group's machines when the test ends. It needs neither
// state nor a provider that works.
func removeAtEnd(t *testing.T, w witness, group string) {
	ctx := context.WithoutCancel(t.Context())
	sweep := func() error {
		left, err := w.machines(ctx, group)
		for id := range left {
			err = errors.Join(err, fmt.Errorf("%s remains", id), w.remove(ctx, id))
		}
		return err
	}
	t.Cleanup(func() {
		if t.Failed() {
			time.Sleep(target.lag()) // The last launch may not be listed yet.
		}
		if err := within(target.patience, sweep); err != nil {
			t.Errorf("remove the machines of group %s by hand: %v", group, err)
		}
	})
}

func TestCleaningUpRemovesOnlyTheTestsOwnMachines(t *testing.T) {
	name := uniqueName()
	bystander := newRigFor(t, name+"0", environment()) // To a careless filter, this is the same name.
	before := bystander.declare("size = 1").converge(1)

	t.Run("abandoned", func(t *testing.T) {
		r := newRigFor(t, name, environment())
		r.declare("size = 1").converge(1)
		r.loseState()
	})

	wantMachines(t, bystander.witness, name, nil)
	equal(t, "the bystander's machines", bystander.accounted().IDs(), before.IDs())
	bystander.destroy()
}
