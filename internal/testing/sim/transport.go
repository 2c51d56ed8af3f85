package sim

import (
	"io"
	"net/http"
	"net/http/httptest"
)

// Transport hands requests to a handler without a socket, so that drivers run
// against a front on the fake clock of testing/synctest.
type Transport struct{ Handler http.Handler }

// RoundTrip implements http.RoundTripper. A handler that aborts looks like a
// dropped connection.
func (t Transport) RoundTrip(r *http.Request) (resp *http.Response, err error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	defer func() {
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way.
			panic(p)
		} else if r.Context().Err() != nil {
			resp = nil
			err = r.Context().Err()
		} else if p != nil {
			err = io.ErrUnexpectedEOF
		}
	}()
	served := r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	served.Host = r.URL.Host
	served.RequestURI = r.URL.RequestURI()
	recorder := httptest.NewRecorder()
	t.Handler.ServeHTTP(recorder, served)
	resp = recorder.Result()
	resp.Request = r
	return resp, nil
}
