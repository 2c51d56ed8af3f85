package provision

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowCloudRestsUnlessLaunchesSlowedItAndHaveEnded(t *testing.T) {
	const took = 10 * time.Second
	for name, tt := range map[string]struct{ launchesDuring, launchesAfter, rests bool }{
		"no launches":         {rests: true},
		"launches that go on": {launchesDuring: true, launchesAfter: true, rests: true},
		"launches that ended": {launchesDuring: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p pacer
			p.restart()
			time.Sleep(p.untilNext(tt.launchesDuring))
			p.pollBegan(tt.launchesDuring)
			time.Sleep(took)
			p.pollEnded()
			if wait := p.untilNext(tt.launchesAfter); (wait >= took) != tt.rests {
				t.Errorf("with %s, the next poll is due in %v", name, wait)
			}
		})
	}
}
