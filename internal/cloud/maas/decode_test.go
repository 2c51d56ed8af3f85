package maas

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func BenchmarkDecodingAList(b *testing.B) {
	recorded, err := os.ReadFile("../../testing/sim/maasapi/testdata/machine-deployed.json")
	if err != nil {
		b.Fatal(err)
	}
	items := bytes.Join(slices.Repeat([][]byte{recorded}, 1000), []byte(","))
	reply := slices.Concat([]byte("["), items, []byte("]"))
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		var nodes []node
		if err := decodeArray(newDecoder(bytes.NewReader(reply)), &nodes); err != nil {
			b.Fatal(err)
		}
	}
}
