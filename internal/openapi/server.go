package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// server is where an operation is sent.
type server struct {
	// origin is a scheme and a host. It is empty if the document does not say, and a variable must.
	origin string
	path   string
}

var plainHost = regexp.MustCompile(`^([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?$`)

// server gives an operation's server, or for nil the document's.
func (d *Document) server(op *operation) server {
	if d.swagger {
		return d.swaggerServer()
	}
	listed := asList(d.root["servers"])
	if op != nil {
		for _, closer := range []object{op.item, op.spec} {
			if len(asList(closer["servers"])) > 0 {
				listed = asList(closer["servers"])
			}
		}
	}
	if len(listed) == 0 {
		return server{}
	}
	first := asObject(listed[0])
	address := placeholder.ReplaceAllStringFunc(asText(first["url"]), func(variable string) string {
		value := asObject(asObject(first["variables"])[strings.Trim(variable, "{}")])["default"]
		if value == nil {
			return variable
		}
		return fmt.Sprint(value)
	})
	return d.serverAt(address)
}

func (d *Document) swaggerServer() server {
	path := "/" + strings.TrimLeft(asText(d.root["basePath"]), "/")
	host := asText(d.root["host"])
	if host == "" {
		return d.serverAt(path)
	}
	schemes := asTexts(d.root["schemes"])
	if slices.Contains(schemes, "http") && !slices.Contains(schemes, "https") {
		return d.serverAt("http://" + host + path)
	}
	return d.serverAt("https://" + host + path)
}

// serverAt reads a URL that may be relative. Of one that makes no sense it keeps nothing, so a variable gives it all.
func (d *Document) serverAt(address string) server {
	parsed, err := url.Parse(address)
	if err != nil || strings.ContainsAny(address, "{}") || parsed.Opaque != "" {
		return server{}
	}
	resolved := d.source.ResolveReference(parsed)
	s := server{path: strings.ReplaceAll(strings.TrimRight(resolved.EscapedPath(), "/"), "$", "%24")}
	scheme := cmp.Or(resolved.Scheme, "https")
	if plainHost.MatchString(parsed.Host) && (scheme == "http" || scheme == "https") {
		s.origin = scheme + "://" + parsed.Host
	}
	return s
}

// url writes the server for a target, whose variables begin with prefix.
func (s server) url(prefix string) string { return cmp.Or(s.origin, "${"+prefix+"_URL}") + s.path }
