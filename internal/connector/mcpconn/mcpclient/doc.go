// Package mcpclient is the client's side of MCP, as far as listing and calling tools need it.
//
// A [Session] is a finished handshake, with a process ([Start]) or with a server at a URL ([Dial]). It
// differs from the SDK's client in what Remit must be sure of:
//
//   - A request is sent at most once, and its [Answer] says whether any of it may have left.
//   - A result stays the bytes that the server wrote.
//   - A bad or oversized message fails one request, and leaves the session and its state alone.
//   - Each request brings its own credentials, so a session outlasts a token.
//
// The revisions up to 2025-11-25 begin with initialize, and may keep state under a session id. From
// 2026-07-28 on, server/discover takes its place, and each request says who sends it.
//
// The client offers a server nothing: no sampling, no elicitation and no roots. An empty list of roots
// would replace the folders that a server was started with.
package mcpclient
