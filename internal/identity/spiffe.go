package identity

import (
	"crypto/tls"
	"errors"
	"regexp"
	"strings"
	"time"
)

const maxSPIFFE = 2048

var spiffeID = regexp.MustCompile(`^spiffe://[a-z0-9._-]+(/[A-Za-z0-9._-]+)+$`)

func checkSPIFFE(id string) error {
	if len(id) > maxSPIFFE || !spiffeID.MatchString(id) || strings.Contains(id+"/", "/./") || strings.Contains(id+"/", "/../") {
		return errors.New("a SPIFFE id is spiffe://DOMAIN/PATH, of letters, digits and . _ -, with the domain in lower case and no slash at the end")
	}
	return nil
}

// Certificate is what a verified client certificate proves.
type Certificate struct {
	// SPIFFEID is empty unless the certificate is a workload's, with a SPIFFE id as its only URI.
	SPIFFEID string
	// Expires is when the first certificate of its chain does.
	Expires time.Time
}

// ClientCertificate reads a connection's client certificate. It is nil unless TLS verified one.
func ClientCertificate(state *tls.ConnectionState) *Certificate {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil
	}
	chain := state.VerifiedChains[0]
	leaf := chain[0]
	c := &Certificate{Expires: leaf.NotAfter}
	for _, link := range chain {
		if link.NotAfter.Before(c.Expires) {
			c.Expires = link.NotAfter
		}
	}
	if len(leaf.URIs) == 1 && !leaf.IsCA && checkSPIFFE(leaf.URIs[0].String()) == nil {
		c.SPIFFEID = leaf.URIs[0].String()
	}
	return c
}
