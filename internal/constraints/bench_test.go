package constraints

import "testing"

// BenchmarkMember does what each member of a group needs: a parse, a merge and the text for its hash.
func BenchmarkMember(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		layer, err := Parse("arch=amd64 cores=16 mem=64G root-disk=100G tags=compute,^slow zones=az1,az2")
		if err != nil {
			b.Fatal(err)
		}
		_ = Merge(Layer{}, layer).String()
	}
}
