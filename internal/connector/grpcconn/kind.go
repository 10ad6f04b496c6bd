package grpcconn

import (
	"encoding/json"

	"github.com/remit/remit/internal/connector"
)

// Target is the kind of target that is a user's TargetService.
//
// The body of a read is {"records": [...], "next_page_token": "..."}.
type Target struct {
	Address  string            `yaml:"address,required"`
	Metadata connector.Headers `yaml:"metadata"`
	// Plaintext turns TLS off. It is implied for a loopback address with no TLS settings.
	Plaintext bool          `yaml:"plaintext"`
	TLS       connector.TLS `yaml:"tls"`
}

const nextPageToken = `object.get(response.body, "next_page_token", "")`

var pagesByToken = &connector.Listing{
	Records: "response.body.records",
	More:    nextPageToken + ` != ""`,
	Next:    nextPageToken,
	Refusal: "a gRPC target's records and paging are built in; leave this key out",
}

// Traits implements connector.Kind.
func (*Target) Traits() connector.Traits {
	return connector.Traits{
		BundleKey: "grpc",
		PinnedKey: "grpc",
		Noun:      "a gRPC target",
		Takes:     "json",
		NoReplies: connector.SaysWhetherItActed,
		Listing:   pagesByToken,
		Partial:   hasNextPage,
	}
}

func hasNextPage(reply connector.Reply) bool {
	var page struct {
		Next string `json:"next_page_token"`
	}
	return json.Unmarshal(reply.Body, &page) != nil || page.Next != ""
}

// NewKeys implements connector.Kind.
func (*Target) NewKeys() connector.Keys { return new(keys) }

// NewRequest implements connector.Kind.
func (*Target) NewRequest() connector.Request { return new(Request) }

// Connect implements connector.Kind.
func (t *Target) Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	return &grpcConnector{target: target, config: t, secrets: secrets}
}

// Check implements connector.Kind.
func (t *Target) Check(at connector.Place) {
	if t.Plaintext && t.TLS != (connector.TLS{}) {
		at.At("plaintext").Errorf("give plaintext or tls, not both")
	}
	t.TLS.Check(at.At("tls"))
}

// scheme is what a team's patterns call this kind.
const scheme = "grpc"

// CheckBounds implements connector.Bounded.
func (t *Target) CheckBounds(b *connector.Bounds, at connector.Place) {
	b.CheckHostPort(at.At("address"), scheme, t.Address)
	b.CheckHeaders(at, "metadata")
}

// Review refuses nothing, since the service is always told the intent's id and the attempt's number.
func (*Target) Review(connector.Report, connector.Promises) {}
