package cloud

import "testing"

func TestPagerAddsUpTheItemsOfAllPages(t *testing.T) {
	var pager Pager
	if err := pager.Turn(MaxItems, "a"); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := pager.Turn(1, "b"); !IsFinal(err) {
		t.Errorf("past the limit, the error is %v; want a final one", err)
	}
}
