package failover

// mostQuotaRefusals ends a series of refusals. Without it there might be no end: on
// some clouds a refused launch leaves a failed machine, whose removal frees quota.
const mostQuotaRefusals = 4

// QuotaState says whether quota leaves room to launch.
type QuotaState int

// The states of quota.
const (
	// QuotaOpen says that no launch has been refused for quota.
	QuotaOpen QuotaState = iota
	// QuotaFreed says that one has, and that a machine has gone since. Launches go
	// one at a time, to learn how much room that made.
	QuotaFreed
	// QuotaSpent says that no launch can succeed unless a machine goes.
	QuotaSpent
	// QuotaHopeless says that removals have not helped.
	QuotaHopeless
)

type quota struct {
	err error
	// began is the epoch of the latest launch that was refused.
	began Epoch
	// refusals counts the epochs in which launches were refused.
	refusals int
}

func (q *quota) refused(f Failure) {
	if q.err == nil || f.Began > q.began {
		q.refusals++
		q.began = f.Began
	}
	q.err = f.Err
}

// Quota returns the state of quota, and the cloud's refusal unless it is QuotaOpen.
func (h *History) Quota() (QuotaState, error) {
	switch {
	case h.quota.err == nil:
		return QuotaOpen, nil
	case h.quota.refusals >= mostQuotaRefusals:
		return QuotaHopeless, h.quota.err
	case h.epoch > h.quota.began:
		return QuotaFreed, h.quota.err
	default:
		return QuotaSpent, h.quota.err
	}
}
