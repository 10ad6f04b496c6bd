package authority

import "strings"

// OutboxPrefix and a principal's name make the Redis stream through which it may send to a run.
const OutboxPrefix = "remit:outbox:"

// outboxCredential begins the alias of an actor for whom only Redis vouches.
const outboxCredential = "redis:" + OutboxPrefix

// OutboxActor is the principal with this id, as the author of an entry in the outbox of one of its names.
func OutboxActor(id, name string) Actor {
	return Actor{ID: id, Alias: outboxCredential + name}
}

// signInName is the name that must still stand for an actor who has an alias. An issuer's subject can be
// spelt like an outbox's credential, so only an actor with no other proof is read as one.
func (a Actor) signInName() string {
	if a.Token != "" || a.Claim != nil {
		return a.Alias
	}
	return strings.TrimPrefix(a.Alias, outboxCredential)
}
