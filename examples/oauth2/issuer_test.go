//go:build integration

package oauth2_test

import (
	"bufio"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/remit/remit/internal/tests/conntest"
)

// client is one entry of the issuer's list.
type client struct {
	ID     string              `json:"client_id"`
	Secret string              `json:"client_secret,omitempty"`
	Method string              `json:"token_endpoint_auth_method"`
	Keys   *jose.JSONWebKeySet `json:"jwks,omitempty"`

	privateKey string
}

func clientWithKey(t *testing.T, id string, key crypto.Signer) client {
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	conntest.Must(t, err)
	return client{
		ID: id, Method: "private_key_jwt",
		Keys:       &jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), KeyID: "key-1"}}},
		privateKey: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})),
	}
}

// supplierClient is who the supplier is to the issuer.
var supplierClient = client{ID: "supplier", Secret: "the-suppliers-secret", Method: "client_secret_post"}

// issuer is the URL of a real oidc-provider.
type issuer string

func startIssuer(t *testing.T, clients []client) issuer {
	list, err := json.Marshal(append([]client{supplierClient}, clients...))
	conntest.Must(t, err)
	node := exec.Command("node", "../../internal/cli/testdata/oidc-provider/services.js", string(list))
	node.Stderr = t.Output()
	output, err := node.StdoutPipe()
	conntest.Must(t, err)
	conntest.Must(t, node.Start())
	t.Cleanup(func() {
		_ = node.Process.Kill()
		_ = node.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if rest, found := strings.CutPrefix(lines.Text(), "issuer "); found {
			return issuer(strings.TrimSuffix(rest, " is ready"))
		}
	}
	t.Fatal("the issuer did not start; `.ci/run install` installs its packages")
	return ""
}

func (i issuer) post(path, token string) (*http.Response, error) {
	return http.PostForm(string(i)+path, url.Values{"token": {token}, "client_id": {supplierClient.ID}, "client_secret": {supplierClient.Secret}})
}

// honours reports whether a token is live, and allows orders.
func (i issuer) honours(token string) (bool, error) {
	response, err := i.post("/token/introspection", token)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("inspecting a token: %s", response.Status)
	}
	var answer struct {
		Active bool
		Scope  string
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Active && answer.Scope == "orders", err
}

func (i issuer) revoke(t *testing.T, token string) {
	response, err := i.post("/token/revocation", token)
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Errorf("revoking a token: %v %v", response, err)
	}
}
