//go:build unix

package provision_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

var groupKinds = []struct {
	name  string
	setUp func(*largeGroup)
}{
	{"size", func(*largeGroup) {}},
	{"members", (*largeGroup).withMembers},
	{"hosts", (*largeGroup).withHosts},
	{"belongings", (*largeGroup).withBelongings},
	{"balancer", (*largeGroup).withBalancer},
}

// commands all start from a group that runs, but for those that create it. A batch is a tenth of the group,
// since every batch reads the whole group.
var commands = []struct {
	name string
	run  func(*largeGroup)
}{
	{"create", (*largeGroup).create},
	{"create-failing-over", func(g *largeGroup) {
		g.cloud.fullZone = "z1"
		g.create()
	}},
	{"plan", (*largeGroup).plan},
	{"repair-one", func(g *largeGroup) { g.repair(1) }},
	{"destroy", (*largeGroup).destroy},
	{"repair-all", func(g *largeGroup) { g.repair(g.d.Size) }},
	{"shrink", func(g *largeGroup) {
		g.d.Size /= 2
		for _, key := range g.s.Keys()[g.d.Size:] {
			delete(g.d.ByKey, key)
		}
		g.apply()
	}},
	{"roll", func(g *largeGroup) {
		g.setImage("noble")
		g.d.Rolling = &group.Pace{BatchSize: g.d.Size / 10, Surge: true}
		g.apply()
	}},
	{"evacuate", func(g *largeGroup) {
		g.d.Evacuate = []string{"z1"}
		g.d.Rolling = &group.Pace{BatchSize: g.d.Size / 10, Surge: true}
		g.apply()
	}},
	{"taint-all", func(g *largeGroup) {
		g.d.TaintIDs = cloud.SetOf(g.s.MachineIDs())
		g.apply()
	}},
	{"pin-all", func(g *largeGroup) {
		g.d.Pinned = cloud.SetOf(g.s.Keys())
		g.plan()
	}},
	{"relabel", func(g *largeGroup) {
		g.d.Labels = cloud.Labels{"Name": "{zoned.key}"}
		g.d.Placeholders = true
		g.apply()
	}},
}

// BenchmarkLargeGroup shows how the engine's cost grows with the group. Its ns/op is mostly waits for
// polls, so compare cpu-ms/op. A profile has the measured part under the label "command". Run it as:
//
//	go test ./internal/provision -run '^$' -bench LargeGroup -benchtime 3x -cpu 1
func BenchmarkLargeGroup(b *testing.B) {
	for _, kind := range groupKinds {
		for _, command := range commands {
			for _, size := range []int{1000, 10000} {
				b.Run(fmt.Sprintf("%s/%s/%d", kind.name, command.name, size), func(b *testing.B) {
					var m meter
					for range b.N {
						b.StopTimer()
						g := newLargeGroup(b, size)
						kind.setUp(g)
						if !strings.HasPrefix(command.name, "create") {
							g.create()
						}
						m.measure(b, command.name, func() { command.run(g) })
					}
					b.ReportAllocs()
					b.ReportMetric(m.cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
					b.ReportMetric(float64(m.peakBytes)/(1<<20), "live-MiB")
				})
			}
		}
	}
}

// meter adds up the CPU time of some commands, and keeps the most memory that one had in use.
type meter struct {
	cpu       time.Duration
	peakBytes uint64
}

func (m *meter) measure(b *testing.B, name string, command func()) {
	runtime.GC()
	ctx, stop := context.WithCancel(b.Context())
	sampled := make(chan struct{})
	go func() {
		defer close(sampled)
		for cloud.Sleep(ctx, 20*time.Millisecond) == nil {
			m.peakBytes = max(m.peakBytes, liveBytes())
		}
	}()
	b.StartTimer()
	before := cpuTime(b)
	pprof.Do(ctx, pprof.Labels("command", name), func(context.Context) { command() })
	m.cpu += cpuTime(b) - before
	b.StopTimer()
	stop()
	<-sampled
	m.peakBytes = max(m.peakBytes, liveBytes())
}

// liveBytes is the stacks, and the heap that the last collection left. It includes the cloud's.
func liveBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
