// Package kinds lists the kinds of target. It is the only code that turns a name into a kind, or a kind
// into a name. The package connector says how to add one.
package kinds

import (
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/connector/smtpconn"
	"github.com/remit/remit/internal/connector/sqlconn"
)

// All holds the zero value of each kind that a bundle can declare.
var All = []connector.Kind{
	new(httpconn.Target),
	new(sqlconn.Target),
	new(grpcconn.Target),
	new(mcpconn.Target),
	new(smtpconn.Target),
}
