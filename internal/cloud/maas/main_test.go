package maas

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/rapidtest"
)

func TestMain(m *testing.M) {
	rapidtest.Seed(200)
	m.Run()
}
