package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/connector/httpconn"
)

// proof is a kind of credential. Of the ways to sign in that an operation offers, the lowest is chosen.
type proof int

const (
	clientCredentials proof = iota
	awsSignature
	bearerToken
	authorizationKey
	headerKey
	password
	queryKey
	cookieKey
	certificate
)

// credential is one thing that a target shows.
type credential struct {
	proof proof
	// place is the header, the name in the query or the cookie that carries it.
	place parameter
	// issuer gives tokens for client credentials.
	issuer server
	scopes []string
}

var authorization = parameter{in: "header", name: "Authorization"}

func (d *Document) schemes() object {
	if d.swagger {
		return asObject(d.root["securityDefinitions"])
	}
	return asObject(asObject(d.root["components"])["securitySchemes"])
}

// target gives an operation's server, with the best of its ways to sign in.
func (d *Document) target(op *operation) (target, error) {
	t := target{server: d.server(op)}
	ways := asList(d.root["security"])
	if has(op.spec, "security") {
		ways = asList(op.spec["security"])
	}
	var problem error
	optional := false
	for _, way := range ways {
		credentials, err := d.credentials(asObject(way), t.server)
		switch {
		case err != nil:
			problem = cmp.Or(problem, err)
		case len(credentials) == 0:
			optional = true
		case t.credentials == nil || credentials[0].proof < t.credentials[0].proof:
			t.credentials = credentials
		}
	}
	if t.credentials == nil && !optional {
		return t, problem
	}
	return t, nil
}

// credentials reads one way to sign in, all of whose schemes are needed. The best comes first.
func (d *Document) credentials(way object, at server) ([]credential, error) {
	var t target
	for _, name := range keys(way) {
		scheme, err := d.follow(d.schemes()[name])
		if err != nil {
			return nil, err
		}
		c, err := d.credential(scheme, at)
		if err != nil {
			return nil, fmt.Errorf("it signs in with %q, %w", prose(name), err)
		}
		c.scopes = asTexts(way[name])
		if !t.sets(c.place) {
			t.credentials = append(t.credentials, c)
		}
	}
	slices.SortStableFunc(t.credentials, func(a, b credential) int { return cmp.Compare(a.proof, b.proof) })
	return t.credentials, nil
}

func (d *Document) credential(scheme object, at server) (credential, error) {
	kind := strings.ToLower(asText(scheme["type"]))
	if kind == "http" {
		kind = strings.ToLower(asText(scheme["scheme"]))
	}
	tokenURL := asText(asObject(asObject(scheme["flows"])["clientCredentials"])["tokenUrl"])
	if scheme["flow"] == "application" {
		tokenURL = asText(scheme["tokenUrl"])
	}
	switch {
	case scheme == nil:
		return credential{}, errors.New("which the document does not define")
	case strings.EqualFold(asText(scheme["x-amazon-apigateway-authtype"]), "awsSigv4"):
		return credential{proof: awsSignature, place: authorization}, nil
	case kind == "oauth2" && tokenURL != "":
		return credential{proof: clientCredentials, place: authorization, issuer: d.issuer(tokenURL, at)}, nil
	case kind == "oauth2", kind == "openidconnect", kind == "bearer":
		return credential{proof: bearerToken, place: authorization}, nil
	case kind == "basic":
		return credential{proof: password, place: authorization}, nil
	case kind == "mutualtls":
		return credential{proof: certificate}, nil
	case kind == "apikey":
		return schemeKey(scheme)
	case kind == "digest", kind == "negotiate", kind == "ntlm", scheme["type"] != "http":
		return credential{}, errors.New("of a kind that Remit does not speak")
	}
	return keyCredential(authorization), nil
}

func schemeKey(scheme object) (credential, error) {
	place := parameter{in: asText(scheme["in"]), name: asText(scheme["name"]), description: scheme["description"]}
	c := keyCredential(place)
	usable := place.in == "query" && place.name != "" || httpguts.ValidHeaderFieldName(place.name) && !strings.Contains(place.name, "$")
	if !usable || c.proof == headerKey && httpconn.Reserved(place.name) && !strings.EqualFold(place.name, "Cookie") {
		return credential{}, errors.New("whose name cannot be used")
	}
	return c, nil
}

func keyCredential(place parameter) credential {
	c := credential{proof: headerKey, place: place}
	switch {
	case place.key() == authorization.key():
		c.proof = authorizationKey
	case place.in == "query":
		c.proof = queryKey
	case place.in == "cookie":
		c.proof = cookieKey
	}
	return c
}

// issuer reads a token URL, which may be relative to the server. It is empty if a variable must give it all.
func (d *Document) issuer(tokenURL string, at server) server {
	parsed, err := url.Parse(tokenURL)
	if err != nil || parsed.RawQuery != "" {
		return server{}
	}
	if parsed.Host == "" && !strings.HasPrefix(tokenURL, "/") {
		tokenURL = at.path + "/" + tokenURL
	}
	issuer := d.serverAt(tokenURL)
	if issuer.path != "" && strings.HasSuffix(tokenURL, "/") {
		issuer.path += "/"
	}
	if parsed.Host == "" {
		issuer.origin = at.origin
	} else if issuer.origin == "" {
		return server{}
	}
	return issuer
}

// credentialName is what documents call a credential that they declare as a parameter, not as a scheme.
var credentialName = regexp.MustCompile(`(?i)^(authorization|(x-([a-z]+-)?)?(api[-_]?key|(access|api|auth|private)[-_]?token)|[\w-]*subscription-key)$`)

// isCredential also holds for the schemes that the target does not use, since each would sign in as someone else.
func (d *Document) isCredential(p parameter) bool {
	for _, value := range d.schemes() {
		scheme, _ := d.follow(value) // an operation that needs it reports that
		if scheme["in"] == p.in && strings.EqualFold(asText(scheme["name"]), p.name) {
			return true
		}
	}
	return credentialName.MatchString(p.name) && (p.in == "header" || p.in == "query")
}
