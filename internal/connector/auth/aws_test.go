package auth_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/tests/conntest"
)

// These tests are about what signing leaves alone. In examples/minio, a real server checks the signatures.

func signFor(t *testing.T, service, path string) (*http.Request, error) {
	config := auth.Config{AWS: &auth.AWS{Region: "eu-west-1", Service: service, AccessKeyID: "id", SecretAccessKey: "secret"}}
	pass := must(new(auth.Session).Pass(t.Context(), conntest.Env(nil).Use(), &config, auth.Route{}))
	request := httptest.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("Traceparent", "00-1-2-01")
	return request, pass.Sign(request, "")
}

func TestSigningKeepsTheMeaningOfARequest(t *testing.T) {
	for _, c := range []struct{ service, path, want string }{
		{"execute-api", "/a?step=2&step=1&flag", "/a?step=2&step=1&flag"},
		{"execute-api", "/a?only=x;y&q=a+b%2B", "/a?only=x%3By&q=a%20b%2B"},
		{"execute-api", "/a%2Fb:c", "/a%2Fb:c"},
		{"s3", "/a%2Fb:c", "/a/b%3Ac"},
		{"s3-outposts", "/a%2Fb:c", "/a/b%3Ac"},
	} {
		request := must(signFor(t, c.service, c.path))
		if got := request.URL.RequestURI(); got != c.want {
			t.Errorf("%s: %s is sent as %s; want %s", c.service, c.path, got, c.want)
		}
	}
}

func TestAQueryThatCannotBeSignedWholeIsNotSent(t *testing.T) {
	if request, err := signFor(t, "s3", "/a?only=100%"); err == nil {
		t.Errorf("it is sent as %s", request.URL)
	}
}

func TestTheBodysHashIsSignedAndATraceIsNot(t *testing.T) {
	header := must(signFor(t, "aoss", "/a")).Header
	if !strings.Contains(header.Get("Authorization"), "SignedHeaders=host;x-amz-content-sha256;x-amz-date,") || header.Get("Traceparent") == "" {
		t.Errorf("the headers are %v", header)
	}
}
