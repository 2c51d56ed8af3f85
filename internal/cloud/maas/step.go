package maas

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// errTaken ends a launch whose host is no longer that launch's, so that nothing is left of it.
var errTaken = errors.New("was released by someone else while it was being launched")

// step is one write of a launch on a host that it holds. After every failure the
// machine is read, both to see whether the write happened after all, and so as
// not to repeat it on a host that has changed hands.
type step struct {
	batch   *batch
	machine cloud.Machine
	op      string
	form    url.Values
	done    func(node) bool

	node     node  // as last seen
	failure  error // of the last write, unless it turned out to be done
	doubtful bool  // the write may have happened, despite its failure
}

// take sends the write until it is done or refused.
func (s *step) take(ctx context.Context) error {
	err := cloud.Retry(ctx, func() error { return s.try(ctx) })
	if s.doubtful && cloud.KindOf(err) == cloud.Transient {
		err = s.settle(ctx)
	}
	if errors.Is(err, errTaken) {
		return err
	}
	return s.failure
}

// try returns nil once the outcome is known, whatever that is.
func (s *step) try(ctx context.Context) error {
	if s.failure != nil {
		if err := s.settle(ctx); err != nil || !repeatable(s.failure) {
			return err
		}
	}
	s.node, s.failure = s.batch.api.post(ctx, machinePath(s.machine.ID), s.op, s.form)
	s.doubtful = effectOf(s.failure) != didNotHappen
	if s.failure == nil || repeatable(s.failure) {
		return s.failure
	}
	return s.settle(ctx)
}

func (s *step) settle(ctx context.Context) error {
	n, owned, err := s.batch.reread(ctx, s.machine.ID, s.machine.Marks.Group)
	if err != nil {
		return err
	}
	if !owned || !sameLaunch(s.machine, n) {
		return cloud.Errorf(cloud.HostTaken, "%s %w", s.machine.Hostname, errTaken)
	}
	s.node, s.doubtful = n, effectOf(s.failure) == mayYetHappen
	if s.done(n) {
		s.failure = nil
	}
	return nil
}

// repeatable says whether a write failed in a way that may pass. MAAS's own 503
// is about the host, such as its subnet being full, unless it says when to come back.
func repeatable(err error) bool {
	kind := cloud.KindOf(err)
	return (kind == cloud.Transient || kind == cloud.Throttled) && verdict(err).status != http.StatusServiceUnavailable
}
