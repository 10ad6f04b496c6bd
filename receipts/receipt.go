// Package receipts is the format of Remit's receipts and exports, and their offline verification.
// docs/receipts.md is its specification.
//
// A receipt is one JSON object, encoded once. Those bytes are stored and hashed, and never encoded
// again. Receipts form chains: one for each intent, and one for the installation's authority. Each
// names its place in its chain and the SHA-256 of the receipt before it.
//
// Whatever may be personal lies beside a receipt in its detail, {"salt": ..., "data": ...}, and the
// receipt holds only the SHA-256 of those bytes. A detail can be erased and every hash still holds.
package receipts

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
)

// Version is the format that this package describes.
const Version = 1

// Kind is the sort of step that a receipt records.
type Kind string

// The kinds of receipt.
const (
	KindIntent     Kind = "intent"
	KindDecision   Kind = "decision"
	KindApproval   Kind = "approval"
	KindAttempt    Kind = "attempt"
	KindEffect     Kind = "effect"
	KindReadback   Kind = "readback"
	KindResolution Kind = "resolution"
	KindAuthority  Kind = "authority"
	KindExchange   Kind = "exchange"
	KindBatch      Kind = "batch"
)

// Kinds lists the kinds of receipt.
func Kinds() []Kind {
	return []Kind{KindIntent, KindDecision, KindApproval, KindAttempt, KindEffect, KindReadback, KindResolution, KindAuthority, KindExchange, KindBatch}
}

// AuthorityChain is the chain of the installation's own receipts.
const AuthorityChain = "authority"

// The outcomes that verifying the format depends on.
const (
	// OutcomeBundleApplied makes the bundle in Subject the active one.
	OutcomeBundleApplied = "bundle_applied"
	// OutcomeErased says that details of the chain's earlier receipts have been removed: those that
	// Erases lists, or else all.
	OutcomeErased = "erased"
)

// The outcomes with which a SUCCEEDED intent's chain follows the undo that Link names.
const (
	OutcomeUndoBegun  = "undo_begun"
	OutcomeUndoFailed = "undo_failed"
	OutcomeUndone     = "undone"
)

// DecimalArithmetic is the Arithmetic of every decision since release 1.
const DecimalArithmetic = "decimal"

// Receipt is the record of one step.
type Receipt struct {
	Version int `json:"v"`
	// Chain is the id of an intent, a batch or a run, or AuthorityChain.
	Chain string `json:"chain"`
	Seq   int64  `json:"seq"`
	// Prev is the Hash of the chain's previous receipt. The first has none.
	Prev string    `json:"prev,omitempty"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Actor is empty when Remit acted by itself.
	Actor string `json:"actor,omitempty"`
	// Credential is what the actor signed in with: a token's id, a certificate's SPIFFE id, or
	// "issuer:NAME:SUBJECT". Release 1 did not record it.
	Credential string `json:"credential,omitempty"`
	Action     string `json:"action,omitempty"`
	Amount     *int64 `json:"amount,omitempty"`
	Unit       string `json:"unit,omitempty"`
	Outcome    string `json:"outcome"`
	// State is where the step moved the intent, if it moved it.
	State string `json:"state,omitempty"`
	// Reasons holds stable codes. Their messages are in the detail.
	Reasons []string `json:"reasons,omitempty"`

	// Claim is what an outside issuer said about the actor of a proposal, an approval or an attempt.
	Claim *Claim `json:"claim,omitempty"`

	Resources []string `json:"resources,omitempty"`
	Purpose   string   `json:"purpose,omitempty"`
	// Link names another intent: the one that this undoes, that undoes it, or that it duplicates.
	Link string `json:"link,omitempty"`
	// Digest names the intent that is approved or carried out. It is the Detail of that intent's first receipt.
	Digest string `json:"digest,omitempty"`
	Bundle string `json:"bundle,omitempty"`
	// Grants are those that a decision rests on: the proposer's, then the executor's if it has another.
	Grants []string `json:"grants,omitempty"`
	// Proposer is as a decision's policy saw it. It is nil if the policy was not asked.
	Proposer *Principal `json:"proposer,omitempty"`
	// Arithmetic is what that policy calculated with. Empty means the binary arithmetic of release 1.
	Arithmetic string `json:"arithmetic,omitempty"`
	// Requires is the number of approvals that a decision asks of each group, and Seats who gave them.
	Requires map[string]int      `json:"requires,omitempty"`
	Seats    map[string][]string `json:"seats,omitempty"`
	// Fallbacks says, for a group of Requires, who else may fill its seats.
	Fallbacks map[string]Fallback `json:"fallbacks,omitempty"`
	// Signed lists the groups of Requires whose seats only a signed approval fills.
	Signed []string `json:"signed,omitempty"`
	// Assertion is the signature of a signed approval.
	Assertion *Assertion `json:"assertion,omitempty"`

	// Prerequisites are those that a decision's policy was given, by name.
	Prerequisites map[string]Prerequisite `json:"prerequisites,omitempty"`
	// Batch is on every receipt of a batch's member, and Member on the first.
	Batch  string  `json:"batch,omitempty"`
	Member *Member `json:"member,omitempty"`
	// BatchState is where a step of a batch's own chain moved the batch, if it moved it.
	BatchState string `json:"batch_state,omitempty"`

	// Takes is what the step reserved for the intent, and Returns what it gave back.
	Takes   *Holding `json:"takes,omitempty"`
	Returns *Holding `json:"returns,omitempty"`
	// Breaks lists the kinds of the breaks that the step opened.
	Breaks []string `json:"breaks,omitempty"`
	// Erases lists, by Seq, the receipts of the authority chain whose details this one removes.
	Erases []int64 `json:"erases,omitempty"`

	Attempt int `json:"attempt,omitempty"`
	// Status is the status code of a target's reply.
	Status int `json:"status,omitempty"`
	// Closes lists the attempts that a readback closed. RestsOn says why that holds, or what a
	// final state assumes: "fence", "settle", "absence" or "person".
	Closes  []int  `json:"closes,omitempty"`
	RestsOn string `json:"rests_on,omitempty"`

	// Subject is what an authority receipt is about: a bundle, a grant, a token or a freeze.
	Subject string `json:"subject,omitempty"`
	// Terms describes that subject, as JSON.
	Terms json.RawMessage `json:"terms,omitempty"`

	// Detail is the Hash of the receipt's detail, if it has one.
	Detail string `json:"detail,omitempty"`
}

// Principal is an agent, a human or a service, with the groups that it was in.
type Principal struct {
	ID     string   `json:"id"`
	Kind   string   `json:"kind"`
	Groups []string `json:"groups,omitempty"`
}

// Claim is an outside issuer's word that an actor is in some groups, until some time.
type Claim struct {
	Issuer      string    `json:"issuer"`
	Groups      []string  `json:"groups,omitempty"`
	GroupsUntil time.Time `json:"groups_until"`
}

// Detail is what lies beside a receipt. The salt keeps its hash from giving away erased data.
type Detail struct {
	Salt string          `json:"salt"`
	Data json.RawMessage `json:"data"`
}

// Hash is the SHA-256 of a receipt's or a detail's bytes, in hex.
func Hash(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// Parse reads a receipt's bytes.
func Parse(body []byte) (Receipt, error) {
	var r Receipt
	if err := json.Unmarshal(body, &r); err != nil {
		return Receipt{}, fmt.Errorf("reading a receipt: %w", err)
	}
	if r.Version != Version {
		return Receipt{}, fmt.Errorf("reading a receipt: it has format %d and this program knows format %d", r.Version, Version)
	}
	return r, nil
}

// Fallback lets the members of a group fill another's seats from a time on.
type Fallback struct {
	Group string    `json:"group"`
	From  time.Time `json:"from"`
}

// Holding is business keys and budget that an intent takes or returns.
type Holding struct {
	// Keys are the hashes of its business keys.
	Keys []string `json:"keys,omitempty"`
	// Presumed says that a restore took them for an effect that may have happened already, so that other
	// intents may hold the same keys, and no limit was checked.
	Presumed bool     `json:"presumed,omitempty"`
	Charges  []Charge `json:"charges,omitempty"`
}

// Charge is an amount on one budget's running total.
type Charge struct {
	Grant string `json:"grant"`
	// Budget says what is counted and in which windows, as in "EUR/day".
	Budget string `json:"budget"`
	// Subject is the resource or principal, if the budget counts each apart.
	Subject string `json:"subject,omitempty"`
	// Bucket is the start of the stretch of time that is charged. From is the first that counts, in a rolling window.
	Bucket time.Time `json:"bucket"`
	From   time.Time `json:"from,omitzero"`
	Amount int64     `json:"amount"`
	// Limit is what the window had to stay within. It is nil if nothing limited this charge.
	Limit *int64 `json:"limit,omitempty"`
}

// Prerequisite is the intent whose success another one rests on.
type Prerequisite struct {
	Intent string `json:"intent"`
	// Key is the hash of the business key that it holds.
	Key    string `json:"key"`
	Amount *int64 `json:"amount,omitempty"`
	Unit   string `json:"unit,omitempty"`
	// Promised says that it is an earlier member of the same sequence, which has yet to succeed.
	Promised bool `json:"promised,omitempty"`
}
