package maasapi

import (
	"context"
	"maps"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyListingsCountAsListed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.expect(200, User, "GET machines/?tags=compute", "")
		r.expect(200, User, "GET machines/?tags=gpu", "")
		r.expect(200, User, "GET machines/m4gybt/", "")
		if got, want := r.TakeListed(), map[string]int{"sgrfs6": 2, "6fbgcw": 1}; !maps.Equal(got, want) {
			r.Errorf("listed %v, want %v", got, want)
		}
		if got := r.TakeListed(); len(got) > 0 {
			r.Errorf("listed %v again", got)
		}
	})
}

func TestEachMachineInAReplyCosts(t *testing.T) {
	for request, machines := range map[string]int{
		"GET machines/":              4,
		"GET machines/?tags=compute": 2,
		"GET machines/m4gybt/":       1,
		"GET zones/":                 0,
	} {
		simulate(t, func(r *rig) {
			r.SetCost(RealCost)
			start := time.Now()
			body := r.expect(200, User, request, "")
			if got, want := time.Since(start), time.Duration(machines)*RealCost; got != want {
				r.Errorf("%s took %v, want %v", request, got, want)
			}
			if least := machines * 17_000; len(body) < least {
				r.Errorf("%s gave %d bytes, want at least %d", request, len(body), least)
			}
		})
	}
}

func TestAnAbandonedListingKeepsTheNextWaiting(t *testing.T) {
	simulate(t, func(r *rig) {
		r.SetCost(RealCost)
		start := time.Now()
		ctx, abandon := context.WithCancel(r.Context())
		request := httptest.NewRequestWithContext(ctx, "GET", base+"machines/", nil)
		request.Header.Set("Authorization", r.signed(APIKey))
		go r.ServeHTTP(httptest.NewRecorder(), request)
		synctest.Wait()
		abandon()

		r.expect(200, User, "GET machines/?tags=gpu", "")
		if got, want := time.Since(start), (4+1)*RealCost; got != want {
			r.Errorf("the second listing ended after %v, want %v", got, want)
		}
	})
}
