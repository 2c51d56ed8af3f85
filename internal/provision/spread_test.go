package provision_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// latency delays each call by up to a second.
func latency(rng *rand.Rand) sim.Script {
	var mu sync.Mutex
	return func(sim.Call) sim.Fault {
		mu.Lock()
		delay := time.Duration(rng.Int64N(int64(time.Second)))
		mu.Unlock()
		time.Sleep(delay)
		return sim.None
	}
}

func TestExactFitBundleLandsWhateverTheInventoryOrderAndLatency(t *testing.T) {
	for seed := range uint64(200) {
		rng, pinned := rand.New(rand.NewPCG(seed, 0)), seed < 100
		c, bundle := simtest.New(simtest.MAAS, "default", "zone2", "zone3"), simtest.LoggingBundle()
		for _, i := range rng.Perm(len(bundle)) {
			c.AddHosts(bundle[i].Zone, 1, bundle[i].Tag)
		}
		c.SetScript(latency(rng))
		simulate(t, c, func(r rig) {
			d := group.Desired{Name: fmt.Sprint("logs", seed), ByKey: map[string]group.MemberSpec{}, MaxAttempts: 1}
			for i, m := range bundle {
				d.ByKey[strconv.Itoa(i)] = r.want([]string{"bionic", "jammy"}[i%2], m.Constraints(pinned))
			}
			s, _ := r.create(d)
			r.Do(func(w *sim.World) {
				for i, m := range bundle {
					got := s.Members[strconv.Itoa(i)]
					if got.Status != group.Running || w.Host(got.Machine.ID).Tags[0] != m.Tag || pinned && got.Machine.Zone != m.Zone {
						r.Errorf("seed %d: %+v became %+v", seed, m, got)
					}
				}
			})
		})
	}
}

// Package placement tests that the order is fair. This tests that the account decides it.
func TestAccountsStartInDifferentZones(t *testing.T) {
	const accounts = 15
	onEveryCloud(t, accounts, func(r rig) {
		counts := map[string]int{}
		for i := range accounts {
			account := rig{r.T, r.As(fmt.Sprintf("%012d", i))}
			s, _ := account.create(account.sized("web", 1))
			counts[s.Members["web-0"].Machine.Zone]++
		}
		if len(counts) != 3 {
			r.Errorf("the first machines of %d accounts are spread %v", accounts, counts)
		}
	})
}

func TestTenGroupsShareAnExactFitPoolWithoutRacing(t *testing.T) {
	for seed := range uint64(10) {
		c := simtest.Roomy(simtest.MAAS, 20)
		c.SetScript(latency(rand.New(rand.NewPCG(seed, 0))))
		simulate(t, c, func(r rig) {
			p := r.process()
			var groups sync.WaitGroup
			for i := range 10 {
				groups.Go(func() {
					s, _, err := p.Create(r.Context(), r.sized(fmt.Sprint("g", i), 6))
					if err != nil {
						r.Error(err)
					}
					r.wantSpread(s, 2, 2, 2)
				})
			}
			groups.Wait()
			if n := sim.Count(r.TakeCalls(), sim.Launch); n != 60 {
				r.Errorf("seed %d: %d allocations for 60 machines", seed, n)
			}
		})
	}
}

func TestHostTakenAtTheLastMomentCostsNoAttempt(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 2), func(r rig) {
		var once sync.Once
		r.SetScript(func(c sim.Call) sim.Fault {
			if c.Op == sim.Launch {
				once.Do(func() {
					r.Do(func(w *sim.World) {
						for _, name := range []string{"z1-node0", "z2-node0", "z3-node0"} {
							w.Add(sim.Machine{Owner: "bob"}, w.Host(name))
						}
					})
				})
			}
			return sim.None
		})
		d := r.sized("web", 3)
		d.MaxAttempts = 1
		s, _ := r.create(d)
		r.wantSpread(s, 1, 1, 1)
	})
}

func TestSpillIsReportedZoneByZone(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		r.Do(func(w *sim.World) { w.Zone("z1").Limit = 1 })
		s, report := r.create(r.sized("web", 7))
		r.wantSpread(s, 1, 3, 3)
		if !strings.HasPrefix(report.Uneven.String(), "z1: has 1; ") || !strings.HasSuffix(report.Uneven.String(), "z2, z3: has 3") {
			r.Errorf("the report says %q", report.Uneven)
		}
		if _, report := r.create(r.sized("db", 0)); len(report.Uneven) > 0 {
			r.Errorf("for an empty group the report says %q", report.Uneven)
		}
	})
}

func TestZoneThatKeepsFailingIsLeftAfterTwoApplies(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		r.Do(func(w *sim.World) { w.Zone("z1").FailBoots = 100 })
		d := r.sized("web", 3)
		d.MaxAttempts = 1
		s, _ := r.create(d)
		if s, _ = r.apply(d, s); s.Count(group.Tainted) != 1 {
			r.Errorf("after one failure the machine should try its own zone again: %+v", s.Members)
		}
		if s, _ = r.apply(d, s); !s.Healthy(nil) {
			r.Errorf("after two it should go elsewhere: %+v", s.Members)
		}
	})
}

func TestRollMayLeaveAFullZoneOnlyForOneAsGood(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2", "z3")
	c.AddHosts("z1", 1)
	simulate(t, c, func(r rig) {
		d := r.sized("web", 1)
		s, _ := r.create(d)
		r.AddHosts("z2", 3)
		d.Base, d.Rolling = r.want("noble", ""), new(group.DefaultPace())
		s, _ = r.apply(d, s)
		r.wantSpread(s, 0, 1, 0)

		d.Size = 2
		s, _ = r.apply(d, s)
		d.Base = r.want("jammy", "")
		s, report := r.apply(d, s)
		r.wantSpread(s, 1, 1, 0)
		if !strings.Contains(told(report.Roll), "z2: a replacement here would worsen the spread") {
			r.Errorf("the roll ended with %q", told(report.Roll))
		}
	})
}
