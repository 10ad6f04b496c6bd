// Package outbox lets agents send to a run through Redis. Each writes envelopes to a stream of its own,
// its outbox, and a [Reader] turns every entry into one Send.
//
// The stream says who speaks, so Redis's ACLs take the place of a token. That is a weak proof, and it is
// good for nothing else: this package is handed [Send], and no other call that changes anything.
//
// An outbox is a queue that all replicas read as one consumer group. Only its oldest entry is ever held,
// and by one replica, which keeps a principal's entries in order. The holder does one of two things:
//
//   - It settles the entry, once the Send is in Postgres or is refused for good. One script writes the
//     notice to the sender's inbox, if there is one, and acknowledges and deletes the entry.
//   - It releases the entry, if the Send may yet work. Any replica then tries again.
//
// If the holder dies, another replica takes over after the lease. Every Send has an idempotency key, so
// trying again gives the first answer. Remit keeps nothing else in Redis, and so has nothing to rebuild
// when Redis loses its data.
package outbox
