// Package connector is the contract between Remit and the outside systems that it calls, its targets.
//
// Targets come in kinds, such as HTTP and Postgres. Each kind has a folder below this one, and the
// package kinds lists them. All that differs between kinds is said in those folders: other code asks
// a kind what it does, and never which one it is.
//
// # The life of a call
//
//	targets.NAME.KIND in a bundle   is decoded into a Kind, which checks it
//	actions.NAME.call               is decoded into the kind's Keys, which compile to a Template
//	a proposal                      renders the Template as a Request
//	the intent                      pins the Request's JSON, and approvers read its description
//	each attempt                    hands that same Request to the kind's Connector
//
// Facts, readbacks, fences, inventories and webhooks are requests too. They are written with the same
// keys and compiled in another [Role], but they are rendered when they are needed, and never pinned.
// A kind with the trait Mail takes no keys: the package notify hands its connector a finished [Mail].
//
// # Adding a kind
//
// Make a folder with these in it:
//
//  1. A struct that implements [Kind]. Its fields are the target's keys, tagged `yaml:"key"` or
//     `yaml:"key,required"`. The loader and the editors' schema follow the tags.
//  2. A struct that implements [Keys]. Its fields are the keys of a request.
//  3. A struct that implements [Request]. Its JSON goes into digests, so once it is released it can
//     only gain fields that are left out when empty. If its lists have pages, it implements [Paged].
//  4. A [Connector], which moves the bytes. Read that type's promises first: an attempt that is wrongly
//     reported as not sent can cause an effect twice.
//  5. The method of [Bounded], if teams may have such targets.
//
// Then add one line to kinds.All. The tests of that package hold a whole kind in one file.
//
// A call cannot be hidden from approvers. A Request does not compile without Describe, and it cannot be
// pinned unless its kind is listed and its description names an operation.
//
// # Credentials
//
// A bundle holds references, ${NAME} and ${file:PATH}, and a Request holds not even those. A connector
// begins each call with [Secrets.Use], and reads every secret through that [Use], which remembers them
// so that it can take them out of replies and errors. Whatever goes into headers is a [Credential].
// Package auth has the ways of signing in that need a token from elsewhere, or the finished request.
//
// # Teams
//
// A team's target has [Bounds], which [Target.Connect] puts into its Secrets. Every secret and every
// address that is read through them is then judged after substitution, before anything is dialled.
package connector
