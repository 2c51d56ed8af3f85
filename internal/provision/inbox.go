package provision

import "sync"

// inbox carries the results of calls to the goroutine that owns the run. A result is
// a function, which that goroutine runs. Posting never blocks.
type inbox struct {
	calls sync.WaitGroup
	// ready has a value while results may be waiting.
	ready chan struct{}

	mu      sync.Mutex
	results []func()
}

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1)} }

func (in *inbox) post(result func()) {
	in.mu.Lock()
	in.results = append(in.results, result)
	in.mu.Unlock()
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// drain takes in the results that have been posted.
func (in *inbox) drain() {
	in.mu.Lock()
	results := in.results
	in.results = nil
	in.mu.Unlock()
	for _, result := range results {
		result()
	}
}
