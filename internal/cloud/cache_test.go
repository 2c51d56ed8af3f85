package cloud

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// The fake clock would stand still if the other callers waited on a mutex.
func TestOnceSharesASlowFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outage := Errorf(Transient, "down")
		calls := 0
		read := Once(t.Context(), func() (int, error) {
			calls++
			time.Sleep(time.Second)
			return 0, outage
		})
		errs := EachIndex(3, 3, func(int) error {
			_, err := read()
			return err
		})
		for _, err := range errs {
			if !errors.Is(err, outage) || calls != 1 {
				t.Errorf("got %v after %d calls, want the outage after one", err, calls)
			}
		}
	})
}
