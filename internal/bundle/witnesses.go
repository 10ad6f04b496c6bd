package bundle

import (
	"net/url"
	"strings"

	"github.com/remit/remit/receipts"
)

const maxWitnesses = 8

// Witness is a C2SP tlog-witness.
type Witness struct {
	// URL is the prefix to which /add-checkpoint is added.
	URL string `yaml:"url,required"`
	// Key is its verifier key.
	Key string `yaml:"key,required"`
}

func (l *loader) witnesses(declarations []*node) {
	if len(declarations) > maxWitnesses {
		l.errorf(declarations[maxWitnesses], "a bundle may have at most %d witnesses", maxWitnesses)
		return
	}
	l.bundle.Witnesses = map[string]Witness{}
	for _, n := range declarations {
		w := decode[Witness](l, n)
		// Both sides sign what they say and none of it is secret, so plain HTTP will do.
		u, err := url.Parse(w.URL)
		if err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") || u.User != nil || strings.ContainsAny(w.URL, "?#") {
			l.errorf(n.at("url"), "it must be a whole URL with no user, query or fragment, such as https://witness.example.com")
		}
		if _, err := receipts.ParseWitness(w.Key); err != nil {
			l.errorf(n.at("key"), "%v", err)
		}
		w.URL = strings.TrimSuffix(strings.TrimSuffix(w.URL, "/"), "/add-checkpoint")
		l.bundle.Witnesses[n.name] = w
	}
}
