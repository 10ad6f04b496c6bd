package sqlconn

import (
	"strings"

	"github.com/remit/remit/internal/connector"
)

// CheckBounds implements connector.Bounded.
func (t *Target) CheckBounds(b *connector.Bounds, at connector.Place) {
	u, ok := connector.WrittenURL(t.URL)
	if !ok {
		return
	}
	at = at.At("url")
	values, err := keywordsOf(u)
	if err != nil {
		if !connector.Substitution.MatchString(t.URL) {
			at.Errorf("%v", err)
		}
		return
	}
	for _, to := range destinations(values) {
		b.CheckDestination(at, to)
	}
	for _, keyword := range fileKeywords(values) {
		if err := b.AllowSecret("file:" + values[keyword]); err != nil && connector.IsWritten(values[keyword]) {
			at.Errorf("%s: %v", keyword, err)
		}
	}
}

// destinations pairs each host with its port, as pgx does.
func destinations(values map[string]string) []connector.Destination {
	hosts := strings.Split(values["host"], ",")
	ports := strings.Split(values["port"], ",")
	var all []connector.Destination
	for i, host := range hosts {
		port := ports[min(i, len(ports)-1)] // pgx refuses lists of unequal length, unless there is one port
		all = append(all, connector.Destination{Scheme: "postgres", Host: host, Port: port, Database: values["dbname"], Role: values["user"]})
	}
	return all
}

// confine refuses keywords that lead out of a team's bounds, and adds those that keep it within them.
func confine(b *connector.Bounds, values map[string]string) error {
	if b == nil {
		return nil
	}
	for keyword, value := range values {
		// It would end the value in the startup message, and what follows could name another database.
		if strings.Contains(value, "\x00") {
			return b.Refuse("may not have a zero byte in %s", keyword)
		}
	}
	for _, to := range destinations(values) {
		if err := b.Allow(to); err != nil {
			return err
		}
		// A server that trusts Remit's host would let a team in as any role that it cared to name.
		if !b.NamesRole(to) {
			values["require_auth"] = byPassword
		}
	}
	return nil
}
