// Package tamper looks for what somebody has written to the database in SQL.
//
// A MAC keeps a forged row from having any effect, but it cannot show a row that was deleted or put back
// from an old copy. The signed log can. So one replica at a time holds the tables to the log:
//
//   - It follows new receipts with the checks of `remit verify`, and adds up what they charge.
//   - Each round, it compares the newest receipts, their rows, the open intents, the meters and the
//     copies of authority with what the log says.
//   - Each round also goes a little further through all the old receipts and rows. Once through is a lap.
//
// Every comparison reads the tables as they were at one moment. Replicas commit a row and its receipt
// together, so an honest installation has no difference to find, however busy it is.
//
// The search's own progress lies in the database, sealed, so that any replica can take it over.
//
// The package also brings rows under a MAC: those of release 1 by adoption, and all by renewal.
package tamper
