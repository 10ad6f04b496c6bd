// Package ownconn is the kind of Remit's own ledger, which is the target of the built-in actions.
//
// No bundle can declare it, so it is not in kinds.All, and its connector is made by whoever holds the
// ledger. The ledger answers as a TargetService does, and stored intents pin its calls in that form.
package ownconn

import (
	"encoding/json"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/expr"
)

// Kind is the kind to compile a built-in action against. It has no address to connect to.
func Kind() connector.Kind { return new(grpcconn.Target) }

// Call gives the keys of a call that asks for a change, which is an object.
func Call(change expr.Source) map[string]any { return map[string]any{"json": change} }

// Change gives the JSON of the change that a call asks for, or nil if the call is not for the ledger.
func Change(req connector.Request) json.RawMessage {
	call, ok := req.(*grpcconn.Request)
	if !ok {
		return nil
	}
	return json.RawMessage(call.Payload)
}
