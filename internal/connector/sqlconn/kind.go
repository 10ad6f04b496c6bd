package sqlconn

import (
	"regexp"

	"github.com/remit/remit/internal/connector"
)

// Target is the kind of target that is a Postgres database.
//
// The body of a reply is {"rows": [...], "row_count": n}. A marker is read back as
// {"records": [that same object]} or {"records": []}.
type Target struct {
	URL string `yaml:"url,required"`
	// MarkerTable may name a schema. Empty means remit_markers.
	MarkerTable string `yaml:"marker_table"`
}

var rowsAsRecords = &connector.Listing{Records: "response.body.rows", Refusal: "a statement's rows are the records, on one page"}

// Traits implements connector.Kind.
func (*Target) Traits() connector.Traits {
	return connector.Traits{
		BundleKey: "postgres",
		PinnedKey: "sql",
		Noun:      "a Postgres target",
		Takes:     "sql and args",
		Marker:    true,
		// Postgres then refuses any write, and no marker keeps the rows.
		ReadOnlyAsRead: true,
		NoReplies:      connector.SaysWhetherItActed,
		NoStatus:       "a statement that has committed has succeeded; remove status, and bound the statement with call.rows",
		Listing:        rowsAsRecords,
	}
}

// NewKeys implements connector.Kind.
func (*Target) NewKeys() connector.Keys { return new(keys) }

// NewRequest implements connector.Kind.
func (*Target) NewRequest() connector.Request { return new(Request) }

// Connect implements connector.Kind.
func (t *Target) Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	return &sqlConnector{target: target, config: t, secrets: secrets, markers: newMarkers(t.MarkerTable)}
}

var tableName = regexp.MustCompile(`^([A-Za-z_]\w{0,62}\.)?[A-Za-z_]\w{0,62}$`)

// Check implements connector.Kind.
func (t *Target) Check(at connector.Place) {
	if t.MarkerTable != "" && !tableName.MatchString(t.MarkerTable) {
		at.At("marker_table").Errorf("expected TABLE or SCHEMA.TABLE, in letters, digits and _")
	}
}

// Review refuses the promises that are weaker than the marker's.
func (*Target) Review(report connector.Report, p connector.Promises) {
	const reason = "a Postgres target is always fenced; remove this key"
	if p.Dedupe {
		report.Errorf("recovery.dedupe", reason)
	}
	if p.Settle {
		report.Errorf("recovery.settle", reason)
	}
}
