package cloud

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// The limits on what is read from a cloud. Passing one is a Final error.
const (
	// MaxListingBytes is for one reply that lists things. A cloud that has no pages
	// lists 10,000 hosts in about 190 MB.
	MaxListingBytes = 256 << 20
	// MaxReplyBytes is for any other reply, and for one item of a list that is read item by item.
	MaxReplyBytes = 16 << 20
	// MaxPages is for the pages of one list.
	MaxPages = 500
	// MaxItems is for the items on all the pages of one list.
	MaxItems = 100_000
)

// pastLimit makes the error for a reply that repeating the call would not mend. It is
// Transient because, like a lost reply, it says nothing of what the call did.
func pastLimit(format string, args ...any) error {
	return &Error{
		Kind:  Transient,
		Final: true,
		Err:   fmt.Errorf("%s; check the cloud's API and any proxy before it", fmt.Sprintf(format, args...)),
	}
}

// LimitBody returns a body whose reads fail once it has given limit bytes.
func LimitBody(body io.ReadCloser, limit int64) io.ReadCloser {
	return limitedBody{http.MaxBytesReader(nil, body, limit)}
}

type limitedBody struct{ io.ReadCloser }

// Read fills p if it can. After each read a json.Decoder scans a run of white space
// again from its start, so with short reads it would be slow to reach the limit.
func (b limitedBody) Read(p []byte) (filled int, err error) {
	for filled < len(p) && err == nil {
		var n int
		n, err = b.ReadCloser.Read(p[filled:])
		filled += n
	}
	if tooLong, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return filled, pastLimit("the reply is longer than the limit of %d MiB", tooLong.Limit>>20)
	}
	return filled, err
}

// CheckItemLength refuses an item of a list that has grown past MaxReplyBytes.
func CheckItemLength(bytes int64) error {
	if bytes > MaxReplyBytes {
		return pastLimit("an item of the reply is longer than the limit of %d MiB", MaxReplyBytes>>20)
	}
	return nil
}

// CheckItemCount refuses a list that has grown past MaxItems.
func CheckItemCount(items int) error {
	if items > MaxItems {
		return pastLimit("the list has more than %d items, which is the limit", MaxItems)
	}
	return nil
}

// Pager refuses a list whose pages do not end. The zero value is ready for one list.
type Pager struct {
	tokens map[string]bool
	items  int
}

// Turn is called after each page but the last, with the number of its items and the
// token that leads to the next page. It fails if that page is not to be read.
func (p *Pager) Turn(items int, token string) error {
	if token == "" || p.tokens[token] {
		return pastLimit("the link to the next page leads nowhere new")
	}
	if p.tokens == nil {
		p.tokens = map[string]bool{}
	}
	p.tokens[token] = true
	if len(p.tokens) >= MaxPages {
		return pastLimit("the list has more than %d pages, which is the limit", MaxPages)
	}
	p.items += items
	return CheckItemCount(p.items)
}
