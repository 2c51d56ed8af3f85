package cloud

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func TestANewUbuntuReleaseChangesNoHash(t *testing.T) {
	spec := Spec{Constraints: constraints.Value{ImageID: "ubuntu@98.04"}}
	before := spec.Hash()

	known := releases
	t.Cleanup(func() { releases = known })
	releases = append(slices.Clone(known), Release{Series: "future", Version: "98.04"})

	if got := CanonicalImage("ubuntu@98.04"); got != "future" {
		t.Errorf("drivers see the new release as %q", got)
	}
	if after := spec.Hash(); after != before {
		t.Errorf("the hash went from %s to %s", before, after)
	}
}

func TestTheHashedReleasesAreFrozen(t *testing.T) {
	var rows []string
	for _, release := range hashedReleases {
		rows = append(rows, release.Series+"@"+release.Version)
	}
	const want = "trusty@14.04 xenial@16.04 bionic@18.04 focal@20.04 jammy@22.04 kinetic@22.10 lunar@23.04 " +
		"mantic@23.10 noble@24.04 oracular@24.10 plucky@25.04 questing@25.10 resolute@26.04"
	if got := strings.Join(rows, " "); got != want {
		t.Errorf("hashedReleases is %s; add a new release to releases only", got)
	}
}

func TestAPartialListingIsTransientWhateverItsCause(t *testing.T) {
	cause := Errorf(Denied, "zone z1 cannot be read")
	err := &PartialListing{Unread: []string{"m1"}, Err: cause}
	if KindOf(err) != Transient || !errors.Is(err, cause) || err.Error() != cause.Error() {
		t.Errorf("got %q, of kind %q", err, KindOf(err))
	}
}

func TestNamesAndKeys(t *testing.T) {
	tests := map[string]struct{ name, key bool }{
		"Web_1.a-b":             {name: true, key: true},
		"db/1":                  {key: true},
		strings.Repeat("a", 48): {name: true, key: true},
		strings.Repeat("a", 49): {key: true},
		strings.Repeat("a", 63): {key: true},
		strings.Repeat("a", 64): {},
		"":                      {},
		"-web":                  {},
		"a b":                   {},
		"web\n":                 {},
	}
	for word, valid := range tests {
		if err := CheckName(word); (err == nil) != valid.name {
			t.Errorf("CheckName(%q) = %v", word, err)
		}
		if err := CheckKey(word); (err == nil) != valid.key {
			t.Errorf("CheckKey(%q) = %v", word, err)
		}
	}
}

func TestWaitingForAnotherCallersLookUpEndsWithTheContext(t *testing.T) {
	slow := func() ([]int, error) {
		return []int{1}, Sleep(context.Background(), time.Hour)
	}
	synctest.Test(t, func(t *testing.T) {
		var memo Memo[string, []int]
		catalog := NewCatalog(func(context.Context) ([]int, error) { return slow() })
		for name, read := range map[string]func(context.Context) ([]int, error){
			"Memo":    func(ctx context.Context) ([]int, error) { return memo.Get(ctx, "key", slow) },
			"Catalog": catalog.Refresh,
		} {
			go func() { _, _ = read(t.Context()) }()
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := read(ctx)
			cancel()
			if e, ok := errors.AsType[*Error](err); !ok || e.Kind != Transient || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s gave %#v; want a Transient *Error", name, err)
			}
			time.Sleep(time.Hour)
		}
	})
}
