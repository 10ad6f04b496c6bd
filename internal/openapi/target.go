package openapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/yamltext"
)

// target is a server with a way to sign in. Operations that agree on both share one.
type target struct {
	server      server
	credentials []credential
}

// Variable is one that a drafted target reads, and what to put in it.
type Variable struct {
	Name  string `json:"name"`
	Holds string `json:"holds"`
}

func (t target) sets(p parameter) bool {
	return slices.ContainsFunc(t.credentials, func(c credential) bool {
		return c.place.in == p.in && strings.EqualFold(c.place.name, p.name)
	})
}

// fingerprint is the same for the same target in a later draft.
func (t target) fingerprint() string {
	parts := []string{t.server.origin, t.server.path}
	for _, c := range t.credentials {
		parts = append(parts, fmt.Sprint(c.proof, c.place.key(), c.issuer))
	}
	return fingerprint(parts...)
}

func fingerprint(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (t target) scopes() (scopes []string) {
	for _, c := range t.credentials {
		if c.proof == clientCredentials {
			scopes = append(scopes, c.scopes...)
		}
	}
	return slices.DeleteFunc(scopes, func(scope string) bool { return scope == "" || strings.Contains(scope, "$") })
}

// targetWriter builds the keys under a target's http.
type targetWriter struct {
	// prefix begins the names of its variables.
	prefix    string
	names     namer
	variables []Variable
	http      object
	headers   object
	query     []string
	cookies   []string
}

// write gives the target's YAML. Source is where the document was served, if anywhere.
func (t target) write(name string, scopes []string, source url.URL) (string, []Variable) {
	w := &targetWriter{prefix: strings.ToUpper(name), names: namer{}, http: object{}, headers: object{}}
	if t.server.origin == "" {
		holds := "The API's address, such as https://api.example"
		if source.Host != "" {
			holds = "The API's address, probably " + source.Scheme + "://" + source.Host
		}
		w.variable("URL", holds)
	}
	for _, c := range t.credentials {
		w.add(c, scopes)
	}
	w.http["url"] = strings.TrimSuffix(t.server.url(w.prefix)+"?"+strings.Join(w.query, "&"), "?")
	if len(w.cookies) > 0 {
		w.headers["Cookie"] = strings.Join(w.cookies, "; ")
	}
	if len(w.headers) > 0 {
		w.http["headers"] = w.headers
	}
	text := "targets:\n  " + yamltext.Flow(name) + ":\n    timeout: 30s\n    http:\n"
	for _, key := range []string{"url", "headers", "auth", "tls"} {
		if has(w.http, key) {
			text += yamltext.Entry("      ", key, w.http[key])
		}
	}
	if len(t.credentials) == 0 {
		text += "      # The document asks for no sign-in here. If the API does, add headers or auth.\n"
	}
	return text, w.variables
}

func (w *targetWriter) variable(suffix, holds string) string {
	name := w.prefix + "_" + w.names.take(suffix)
	w.variables = append(w.variables, Variable{name, holds})
	return "${" + name + "}"
}

func (w *targetWriter) add(c credential, scopes []string) {
	switch c.proof {
	case clientCredentials:
		w.http["auth"] = object{"oauth2": w.oauth2(c.issuer, scopes)}
	case awsSignature:
		w.http["auth"] = object{"aws": object{
			"region":            w.variable("REGION", "The AWS region"),
			"service":           w.variable("SERVICE", "The service's name in signatures, such as execute-api"),
			"access_key_id":     w.variable("ACCESS_KEY_ID", "The id of an access key"),
			"secret_access_key": w.variable("SECRET_ACCESS_KEY", "Its secret"),
		}}
	case bearerToken:
		w.headers["Authorization"] = "Bearer " + w.variable("TOKEN", "A bearer token")
	case password:
		w.headers["Authorization"] = "Basic " + w.variable("BASIC", "USER:PASSWORD, in base64")
	case certificate:
		w.http["tls"] = object{"cert": w.variable("CERT", "A client certificate, as PEM"), "key": w.variable("CERT_KEY", "Its private key, as PEM")}
	case queryKey:
		w.query = append(w.query, url.QueryEscape(c.place.name)+"="+w.key(c.place))
	case cookieKey:
		w.cookies = append(w.cookies, c.place.name+"="+w.key(c.place))
	default:
		w.headers[c.place.name] = w.key(c.place)
	}
}

func (w *targetWriter) key(place parameter) string {
	holds := fmt.Sprintf("The whole value of the %s. %s", place, prose(place.description))
	suffix := strings.TrimPrefix(strings.ToUpper(identifier(place.name)), "X_")
	return w.variable(cmp.Or(suffix, "KEY"), strings.TrimSpace(holds))
}

func (w *targetWriter) oauth2(issuer server, scopes []string) object {
	settings := object{
		"token_url":     issuer.url(w.prefix),
		"client_id":     w.variable("CLIENT_ID", "The OAuth2 client's id"),
		"client_secret": w.variable("CLIENT_SECRET", "Its secret"),
	}
	if issuer == (server{}) {
		settings["token_url"] = w.variable("TOKEN_URL", "The URL that gives tokens")
	}
	if len(scopes) > 0 {
		settings["scopes"] = listOf(scopes)
	}
	return settings
}
