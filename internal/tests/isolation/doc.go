// Package isolation holds P14 to account: it makes arbitrary folders for one team, and looks for any change in
// what the root and another team decide, send, read or see.
package isolation
