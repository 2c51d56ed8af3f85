package maas

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// A list of 10,000 nodes is 190 MB, nearly all of it fields that the driver skips. So replies are read with
// encoding/json/v2, which does that in one pass. Its module stands in until Go 1.27 is required.

var errForeignJSON = errors.New("the JSON is incomplete, or is not that of MAAS")

// decoder reads a reply item by item, so that a long one is never in memory as a whole.
type decoder struct {
	*jsontext.Decoder
	body io.Reader
	// itemStart is the offset in the body of the item that is being decoded, and bytesRead that of the next read.
	itemStart, bytesRead int64
}

func newDecoder(body io.Reader) *decoder {
	d := &decoder{body: body}
	d.Decoder = jsontext.NewDecoder(d, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return d
}

// Read feeds the JSON decoder, unless the item is too long.
func (d *decoder) Read(p []byte) (int, error) {
	if err := cloud.CheckItemLength(d.bytesRead - d.itemStart); err != nil {
		return 0, err
	}
	n, err := d.body.Read(p)
	d.bytesRead += int64(n)
	return n, err
}

func decodeObject[T object](d *decoder, into *T) error {
	d.itemStart = d.InputOffset()
	if err := json.UnmarshalDecode(d.Decoder, into); err != nil {
		return err
	}
	if !(*into).identified() {
		return errForeignJSON
	}
	return nil
}

func decodeArray[T object](d *decoder, into *[]T) error {
	opening, err := d.ReadToken()
	if err != nil {
		return err
	}
	if opening.Kind() != '[' {
		return errForeignJSON
	}
	// An array that was cut short has no closing bracket, and so cannot pass for a shorter one.
	for d.PeekKind() != ']' {
		var item T
		if err := decodeObject(d, &item); err != nil {
			return err
		}
		*into = append(*into, item)
		if err := cloud.CheckItemCount(len(*into)); err != nil {
			return err
		}
	}
	return nil
}
