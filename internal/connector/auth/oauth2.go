package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/remit/remit/internal/connector"
)

// OAuth2 is the client credentials grant of RFC 6749.
type OAuth2 struct {
	TokenURL     string `yaml:"token_url,required"`
	ClientID     string `yaml:"client_id,required"`
	ClientSecret string `yaml:"client_secret"`
	// PrivateKey signs an assertion in place of a secret, as RFC 7523 says. KeyID names it to the issuer.
	PrivateKey string   `yaml:"private_key"`
	KeyID      string   `yaml:"key_id"`
	Scopes     []string `yaml:"scopes"`
	// Params are further fields of the request for a token, such as audience or resource.
	Params map[string]string `yaml:"params"`
}

func (o *OAuth2) check(at connector.Place) {
	if (o.ClientSecret == "") == (o.PrivateKey == "") {
		at.Errorf("give either client_secret or private_key")
	}
	if o.KeyID != "" && o.PrivateKey == "" {
		at.At("key_id").Errorf("this works only with private_key")
	}
	checkPEM(at.At("private_key"), o.PrivateKey)
	if o.TokenURL != "" && !connector.Substitution.MatchString(o.TokenURL) {
		if address, err := url.Parse(o.TokenURL); err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
			at.At("token_url").Errorf("expected http:// or https://, a host and a path")
		}
	}
}

func (o *OAuth2) source(use *connector.Use, route Route) (source, error) {
	issuer, _, err := use.URL(o.TokenURL)
	if err != nil {
		return source{}, fmt.Errorf("token_url: %w", err)
	}
	read := reader{use: use}
	client := clientcredentials.Config{
		TokenURL:       issuer.String(),
		ClientID:       read.public("client_id", o.ClientID),
		ClientSecret:   read.secret("client_secret", o.ClientSecret),
		EndpointParams: url.Values{},
	}
	for _, scope := range o.Scopes {
		client.Scopes = append(client.Scopes, read.public("scopes", scope))
	}
	for name, text := range o.Params {
		client.EndpointParams.Set(name, read.public("params", text))
	}
	g := grant{client: &client, issuer: issuer, route: route, bounds: use.Bounds(), key: read.public("private_key", o.PrivateKey), keyID: read.public("key_id", o.KeyID)}
	settings := fmt.Sprintf("%q", []string{client.TokenURL, client.ClientID, client.ClientSecret, g.key, g.keyID, fmt.Sprint(client.Scopes, client.EndpointParams)})
	return source{settings: settings, fetch: g.fetch}, read.err
}

// grant is OAuth2 after substitution. It is used for one fetch.
type grant struct {
	client     *clientcredentials.Config
	issuer     *url.URL
	route      Route
	bounds     *connector.Bounds
	key, keyID string
}

// errorCode is the form of RFC 6749's codes, such as invalid_client.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func (g grant) fetch(ctx context.Context) (string, time.Time, error) {
	transport, err := g.route.transport(g.issuer, g.bounds)
	if err == nil && g.key != "" {
		err = g.addAssertion()
	}
	if err != nil {
		return "", time.Time{}, err
	}
	// A redirect would take the secret to another host.
	web := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	t, err := g.client.Token(context.WithValue(ctx, oauth2.HTTPClient, web))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		detail := ""
		if errorCode.MatchString(refused.ErrorCode) {
			detail = " (" + refused.ErrorCode + ")"
		}
		return "", time.Time{}, refusedBy(refused.Response, detail)
	}
	if err != nil {
		return "", time.Time{}, err
	}
	return t.AccessToken, t.Expiry, nil
}

const assertionLife = 5 * time.Minute

func (g grant) addAssertion() error {
	key, err := signingKey(g.key)
	if err != nil {
		return err
	}
	options := new(jose.SignerOptions).WithType("JWT")
	if g.keyID != "" {
		options = options.WithHeader("kid", g.keyID)
	}
	signer, err := jose.NewSigner(key, options)
	if err != nil {
		return err
	}
	now := time.Now()
	assertion, err := jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: g.client.ClientID, Subject: g.client.ClientID, Audience: jwt.Audience{g.client.TokenURL}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(assertionLife)),
	}).Serialize()
	g.client.AuthStyle = oauth2.AuthStyleInParams
	maps.Copy(g.client.EndpointParams, url.Values{
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	})
	return err
}

var byCurve = map[elliptic.Curve]jose.SignatureAlgorithm{elliptic.P256(): jose.ES256, elliptic.P384(): jose.ES384, elliptic.P521(): jose.ES512}

// signingKey skips other blocks, such as the certificate or the curve's name that openssl writes first.
func signingKey(text string) (jose.SigningKey, error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		var key jose.SigningKey
		var err error
		switch block.Type {
		case "PRIVATE KEY":
			key.Key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			key.Key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			key.Key, err = x509.ParseECPrivateKey(block.Bytes)
		default:
			continue
		}
		if err != nil {
			break
		}
		switch k := key.Key.(type) {
		case *rsa.PrivateKey:
			key.Algorithm = jose.RS256
		case *ecdsa.PrivateKey:
			key.Algorithm = byCurve[k.Curve]
		case ed25519.PrivateKey:
			key.Algorithm = jose.EdDSA
		}
		return key, nil
	}
	return jose.SigningKey{}, errors.New("private_key must be an RSA, EC or Ed25519 key as PEM text, with no passphrase")
}
