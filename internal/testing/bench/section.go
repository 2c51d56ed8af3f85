package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// section is one part of a run. All sections start at once, and go through three phases together:
//
//   - They prepare, side by side. Nothing is timed, though calls and bytes may be counted.
//   - After beginWaiting, they time commands that mostly sleep, side by side.
//   - After beginAlone, each in turn has the machine to itself.
//
// A section may skip a phase, or end in any.
type section struct {
	*bench
	report

	prepared, waited barrier
	// predecessorDone is closed once every earlier section has been printed.
	predecessorDone <-chan struct{}
	// heldUp is how long it has waited for other sections.
	heldUp time.Duration
}

// barrier is one section's share in the end of a phase.
type barrier struct {
	all    *sync.WaitGroup
	arrive func() // may be called again
}

func join(all *sync.WaitGroup) barrier {
	all.Add(1)
	return barrier{all: all, arrive: sync.OnceFunc(all.Done)}
}

// beginWaiting returns when every section is prepared. A cancelled run ends them all, and so this wait.
func (s *section) beginWaiting() {
	began := time.Now()
	s.prepared.arrive()
	s.prepared.all.Wait()
	s.heldUp += time.Since(began)
}

// beginAlone returns when no other section is running.
func (s *section) beginAlone() {
	began := time.Now()
	s.prepared.arrive()
	s.waited.arrive()
	s.waited.all.Wait()
	<-s.predecessorDone
	s.heldUp += time.Since(began)
}

// runSections prints the sections in order. One that fails does not stop the others.
func (b *bench) runSections(ctx context.Context, names []string) error {
	var prepared, waited sync.WaitGroup
	all := make([]*section, len(names))
	for i := range all {
		all[i] = &section{bench: b, prepared: join(&prepared), waited: join(&waited)}
	}

	failures := make([]error, len(names))
	latestDone := make(chan struct{})
	close(latestDone)
	for i, s := range all {
		done := make(chan struct{})
		s.predecessorDone = latestDone
		latestDone = done
		go func() {
			defer close(done)
			failures[i] = s.runAndPrint(ctx, names[i])
		}()
	}
	<-latestDone
	return errors.Join(failures...)
}

func (s *section) runAndPrint(ctx context.Context, name string) error {
	ctx, closeServers := context.WithCancel(ctx)
	began := time.Now()
	err := sections[name](s, ctx)
	took := (time.Since(began) - s.heldUp).Round(time.Second)
	closeServers()
	s.prepared.arrive()
	s.waited.arrive()

	<-s.predecessorDone
	fmt.Print(s.text.String())
	if err != nil {
		fmt.Printf("\nSection %s **failed** after %v: %v\n", name, took, err)
		return fmt.Errorf("section %s failed", name)
	}
	fmt.Printf("\nSection %s took %v.\n", name, took)
	return nil
}

// sideBySide runs the jobs at once, and waits for them all.
func sideBySide(jobs ...func() error) error {
	failures := make([]error, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() { failures[i] = job() })
	}
	running.Wait()
	return errors.Join(failures...)
}
