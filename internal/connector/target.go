package connector

import "time"

// Target is an outside system as a bundle declares it. Exactly one kind is set. Its strings may
// hold ${NAME} and ${file:PATH}, which a connector reads through Secrets each time it uses them.
type Target struct {
	Name    string
	Timeout time.Duration
	// Rate is kept by whoever calls the connector, so a new one needs no new connections.
	Rate Rate `json:"-"`

	HTTP     *HTTPTarget
	Postgres *PostgresTarget
	GRPC     *GRPCTarget
	MCP      *MCPTarget
}

// HTTPTarget is a target that speaks HTTP.
type HTTPTarget struct {
	URL     string
	Headers map[string]string
	// IdempotencyHeader carries the intent's id, in quotes if QuoteIdempotencyKey is set.
	IdempotencyHeader   string
	QuoteIdempotencyKey bool
	// AttemptHeader carries the attempt's number, which a fence needs.
	AttemptHeader string
	// WebhookSecret signs every request as Standard Webhooks says.
	WebhookSecret string
	TLS           TLS
}

// PostgresTarget is a Postgres database.
type PostgresTarget struct {
	URL string
	// MarkerTable may name a schema. Empty means remit_markers.
	MarkerTable string
}

// GRPCTarget is a user's TargetService.
type GRPCTarget struct {
	Address  string
	Metadata map[string]string
	// Plaintext turns TLS off. It is implied for a loopback address with no TLS settings.
	Plaintext bool
	TLS       TLS
}

// MCPTarget is an MCP server, at a URL or behind a command.
type MCPTarget struct {
	URL     string
	Headers map[string]string
	TLS     TLS
	// Command is a program and its arguments, with no substitution. Env is its environment, beside PATH.
	Command []string
	Env     map[string]string
}

// TLS holds PEM text, usually as ${file:PATH}.
type TLS struct {
	CA   string
	Cert string
	Key  string
}
