package connector

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const postgres = "postgres"

// defaultPorts has every scheme that a pattern may name.
var defaultPorts = map[string]string{"http": "80", "https": "443", postgres: "5432", "grpc": "", "smtp": ""}

// Destination is one place that a connector dials, in the parts that Bounds judge.
type Destination struct {
	// Host is a name, an IP address, or the folder of a Postgres socket. An empty Port is the scheme's own.
	Scheme, Host, Port string
	// Path is escaped, and is for HTTP.
	Path string
	// Database and Role are for Postgres.
	Database, Role string

	// unexpanded lets a substitution's mark match anything.
	unexpanded bool
}

// URLDestination is where an HTTP URL leads.
func URLDestination(u *url.URL) Destination {
	return Destination{Scheme: u.Scheme, Host: u.Hostname(), Port: u.Port(), Path: u.EscapedPath()}
}

func hostPortDestination(scheme, address string) Destination {
	host, port, _ := net.SplitHostPort(address) // what is malformed has no host
	if host == "unix" {
		host = "" // gRPC reads unix:1 as a socket's path
	}
	return Destination{Scheme: scheme, Host: host, Port: port}
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// plainHost spells a host in one way. It is empty for anything else, such as a socket's path, or a name
// outside ASCII, which a client would map to another.
func plainHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		return ip.String()
	}
	if !hostName.MatchString(host) {
		return ""
	}
	return strings.ToLower(host)
}

// plainPort spells a port in one way. It is empty for anything else.
func plainPort(scheme, port string) string {
	number, err := strconv.ParseUint(cmp.Or(port, defaultPorts[scheme]), 10, 16)
	if err != nil || number == 0 {
		return ""
	}
	return strconv.FormatUint(number, 10)
}

// origin names the destination in an error. A malformed one could hold a credential.
func (d Destination) origin() string {
	host := plainHost(d.Host)
	port := plainPort(d.Scheme, d.Port)
	if d.Scheme == postgres && strings.HasPrefix(d.Host, "/") {
		return "this Unix socket"
	}
	if host == "" || port == "" {
		return "an address that is not a host and a port"
	}
	return d.Scheme + "://" + net.JoinHostPort(host, port)
}

// leavesOpen reports whether a part could still become anything.
func (d Destination) leavesOpen(part string) bool { return d.unexpanded && !IsWritten(part) }

// addressPattern is an entry of Bounds.Addresses. An empty scheme, database or role matches any.
type addressPattern struct {
	anywhere           bool
	scheme, host, port string
	// socket is a folder, in place of a host.
	socket string
	// segments begin the path, and are not escaped.
	segments       []string
	database, role string
}

// CheckAddressPattern says what is wrong with an entry of Bounds.Addresses.
func CheckAddressPattern(pattern string) error {
	_, err := parseAddressPattern(pattern)
	return err
}

var (
	// addressForm has a scheme, a role, a host, a port and a path.
	addressForm = regexp.MustCompile(`^(?:(\w+)://)?(?:([\w.-]+)@)?(\[[^\]]+\]|[^:/@\[\]]+)(?::([^:/@]+))?(/.*)?$`)
	// socketForm has a role, a database, a folder and a port.
	socketForm = regexp.MustCompile(`^postgres(?:ql)?://(?:([\w.-]+)@)?(/[^?]*)?\?host=((?:/[\w.:@-]+)+)/?(?:&port=(.+))?$`)
	// A * that is only a part of a label needs a whole domain after it: *stripe.com would match notstripe.com.
	wildHost     = regexp.MustCompile(`^(\*(\.[\w-]+)*|[\w*-]+(\.[\w-]+){2,})$`)
	databaseName = regexp.MustCompile(`^[\w.*-]*$`)
)

// parseAddressPattern never quotes the pattern, which may be a pasted URL with a password.
func parseAddressPattern(text string) (addressPattern, error) {
	if text == "*" {
		return addressPattern{anywhere: true}, nil
	}
	if strings.Contains(text, "${") {
		return addressPattern{}, errors.New("a pattern is not substituted; write the address out")
	}
	if parts := socketForm.FindStringSubmatch(text); parts != nil {
		p := addressPattern{scheme: postgres, role: parts[1], socket: parts[3]}
		err := cmp.Or(p.setPort(parts[4]), p.setPath(parts[2]))
		return p, err
	}
	parts := addressForm.FindStringSubmatch(text)
	if parts == nil || strings.ContainsAny(text, "?# \t\\") {
		return addressPattern{}, errors.New("expected SCHEME://HOST[:PORT][/PATH], HOST:PORT or *, with no password and no query")
	}
	p := addressPattern{scheme: strings.ToLower(parts[1]), role: parts[2]}
	if p.scheme == "postgresql" {
		p.scheme = postgres
	}
	if _, known := defaultPorts[p.scheme]; !known && p.scheme != "" {
		return p, errors.New("the scheme must be https, http, postgres, grpc or smtp")
	}
	if p.role != "" && p.scheme != postgres {
		return p, errors.New("only a postgres:// pattern may name a user")
	}
	err := cmp.Or(p.setHost(parts[3]), p.setPort(parts[4]), p.setPath(parts[5]))
	return p, err
}

func (p *addressPattern) setHost(host string) error {
	p.host = plainHost(strings.Trim(host, "[]"))
	switch {
	case p.host != "":
	case wildHost.MatchString(host):
		p.host = strings.ToLower(host)
	case strings.Contains(host, "*"):
		return errors.New("this * would match other people's hosts; write *.example.com for the hosts of a domain, HOST:* for any port, and no * for any path")
	default:
		return errors.New("the host must be a name in ASCII, or an IP address")
	}
	return nil
}

func (p *addressPattern) setPort(port string) error {
	p.port = port
	if port != "*" {
		p.port = plainPort(p.scheme, port)
	}
	if p.port == "" {
		return errors.New("expected a port from 1 to 65535, or *, as in example.com:443; https://, http:// and postgres:// need none")
	}
	return nil
}

func (p *addressPattern) setPath(escaped string) error {
	escaped = strings.TrimRight(strings.TrimSuffix(escaped, "/*"), "/")
	switch {
	case escaped == "":
		return nil
	case p.scheme == postgres:
		p.database = escaped[1:]
		if !databaseName.MatchString(p.database) {
			return errors.New("expected one database's name, in letters, digits, _, -, . and *")
		}
		return nil
	case p.scheme != "http" && p.scheme != "https":
		return errors.New("only an https://, http:// or postgres:// pattern may have a path")
	case strings.Contains(escaped, "*"):
		return errors.New("a path covers all that lies below it, and may have a * only as its whole last segment")
	}
	p.segments = segmentsOf(escaped)
	if slices.Contains(p.segments, "") || climbs(escaped) {
		return errors.New(`the path has an empty, "." or ".." segment, or is not escaped correctly`)
	}
	return nil
}

// segmentsOf splits before it decodes, so that an escaped slash ends no segment.
func segmentsOf(escaped string) []string {
	segments := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // a malformed one is empty, and matches nothing
	}
	return segments
}

// structural decodes only the characters that can make a dot segment, so that a stray % hides none.
var structural = strings.NewReplacer(
	"%25", "%", "%2e", ".", "%2E", ".", "%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`, "%3b", ";", "%3B", ";",
)

// climbs looks for a dot segment as a gateway and the servers behind it would, each of which may decode the path.
func climbs(escaped string) bool {
	const decoders = 3
	for range decoders {
		plain, err := url.PathUnescape(escaped)
		if err != nil {
			plain = structural.Replace(escaped)
		}
		escaped = plain
	}
	return HasDotSegment(escaped)
}

func (p addressPattern) matches(to Destination) bool {
	return p.anywhere || p.matchesOrigin(to) && p.matchesPath(to) && p.matchesDatabase(to)
}

func (p addressPattern) matchesOrigin(to Destination) bool {
	port := plainPort(to.Scheme, to.Port)
	return (p.scheme == "" || p.scheme == to.Scheme) && port != "" && (p.port == "*" || p.port == port) && p.matchesHost(to.Host)
}

func (p addressPattern) matchesHost(host string) bool {
	if p.socket != "" {
		return p.socket == strings.TrimSuffix(host, "/")
	}
	host = plainHost(host)
	if domain, isWhole := strings.CutPrefix(p.host, "*."); isWhole {
		return strings.HasSuffix(host, "."+domain)
	}
	if p.host == "*" {
		return host != ""
	}
	// With slashes for dots, a * stays within its label.
	return host != "" && glob(strings.ReplaceAll(p.host, ".", "/"), strings.ReplaceAll(host, ".", "/"))
}

func (p addressPattern) matchesPath(to Destination) bool {
	if climbs(to.Path) {
		return false
	}
	segments := segmentsOf(to.Path)
	for i, wanted := range p.segments {
		switch {
		case i == len(segments):
			return false
		case to.leavesOpen(segments[i]):
			return true
		case segments[i] != wanted:
			return false
		}
	}
	return true
}

func (p addressPattern) matchesDatabase(to Destination) bool {
	database := p.database == "" || glob(p.database, to.Database) || to.leavesOpen(to.Database)
	role := p.role == "" || p.role == to.Role || to.leavesOpen(to.Role)
	return database && role
}

func glob(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // a malformed pattern allows nothing
	return ok
}
