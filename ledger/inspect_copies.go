package ledger

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// Copies is what the tables that copy the authority chain ought to hold, as far as it has followed that
// chain. A row is a key and a line of text, which copySQL and Copies.follow must spell alike.
type Copies struct {
	end    Tip
	reader chronicle.Reader
	rows   map[string]map[string]copyRow
	// ErasedNotes holds the Seq of each receipt of the chain whose detail has been erased.
	ErasedNotes map[int64]bool
}

type copyRow struct {
	text string
	// expires is zero for a row that always counts. Nothing reads the others once they have expired.
	expires time.Time
}

// copySQL selects each table's keys and lines. $1 is the time at which rows that have expired are left out.
var copySQL = map[string]string{
	// A revocation also reaches the tokens that were made with one, and has no receipt for each.
	"tokens": `SELECT id, concat_ws('|', principal, ` + micros("expires") + `, array_to_string(coalesce(made_with, '{}'), ','),
		(revoked AND coalesce(cardinality(made_with), 0) = 0)::text) FROM tokens WHERE coalesce(expires > $1, true)`,
	"delegated_grants": `SELECT name, encode(sha256(body), 'hex') || '|' || ` + micros("expires") + ` FROM delegated_grants WHERE coalesce(expires > $1, true)`,
	"revoked_grants":   `SELECT name, '' FROM revoked_grants`,
	"freezes":          `SELECT concat_ws('|', principal, action, target), frozen_by || '|' || ` + micros("frozen_at") + ` FROM freezes`,
	"activations":      `SELECT ` + micros("time") + `, string_agg(concat_ws('|', digest, actor, intent_id), ' ') FROM activations GROUP BY time`,
	"enactments":       `SELECT intent_id, subject FROM enactments WHERE subject <> ''`,
	"breaks": `SELECT fingerprint, concat_ws('|', kind, action, intent_id, record) FROM breaks WHERE fingerprint IS NOT NULL
		UNION ALL SELECT 'the closing of ' || coalesce(fingerprint, id::text), closed_by FROM breaks WHERE closed_at IS NOT NULL`,
	"installation": `SELECT 'authority', concat_ws('|', receipts, head, coalesce(bundle, ''), ` + micros("restored_at") + `, ` + micros("forgotten_since") + `) FROM installation
		UNION ALL SELECT 'id', id FROM installation UNION ALL ` + onlyRow("installation"),
	"read_lock":     onlyRow("read_lock"),
	"log_head":      onlyRow("log_head"),
	"tamper_search": onlyRow("tamper_search"),
}

// onlyRowKey stands for the row of a table that must have exactly one.
const onlyRowKey = "its only row"

func onlyRow(table string) string {
	return `SELECT '` + onlyRowKey + `', '' FROM ` + table + ` HAVING count(*) = 1 AND bool_and(only_row)`
}

func micros(column string) string {
	return `coalesce((extract(epoch FROM ` + column + `) * 1000000)::numeric(30)::text, '')`
}

func microsOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMicro(), 10)
}

func cells(texts ...string) string { return strings.Join(texts, "|") }

// NewCopies stands before the first receipt.
func NewCopies() *Copies {
	c := &Copies{rows: map[string]map[string]copyRow{}, ErasedNotes: map[int64]bool{}}
	for table, sql := range copySQL {
		c.rows[table] = map[string]copyRow{}
		if strings.Contains(sql, onlyRowKey) {
			c.rows[table][onlyRowKey] = copyRow{}
		}
	}
	return c
}

// ActiveBundle is the digest of the bundle that the chain has last applied.
func (c *Copies) ActiveBundle() string { return c.reader.Bundle }

// Follow brings the copies up to the inspected moment, and leaves out what has expired by a time. After
// an error they are of no more use.
func (i *Inspection) Follow(ctx context.Context, c *Copies, now time.Time) error {
	b := &pgx.Batch{}
	i.standing.queueLast(b)
	if err := i.tx.send(ctx, b); err != nil {
		return err
	}
	standing, err := i.ledger.standingOf(&i.standing, i.keys)
	if err != nil {
		return err
	}
	err = i.ledger.AuthorityChain(ctx, c.end, standing.End, func(page []Amended) error {
		for n := range page {
			if err := c.follow(&page[n].Receipt, now); err != nil {
				return fmt.Errorf("%w: receipt number %d: %w", ErrChainBroken, page[n].Seq, err)
			}
		}
		return nil
	})
	c.end = standing.End
	return err
}

func (c *Copies) follow(r *receipts.Receipt, now time.Time) error {
	u, err := c.reader.Read(r, nil)
	if err != nil {
		return err
	}
	put := func(table, key, text string, expires time.Time) {
		if !expired(expires, now) {
			c.rows[table][key] = copyRow{text, expires}
		}
	}
	var never time.Time
	for _, t := range u.Tokens {
		put("tokens", t.ID, cells(t.Principal, microsOf(t.Expires), strings.Join(t.MadeWith, ","), strconv.FormatBool(t.Revoked && len(t.MadeWith) == 0)), t.Expires)
	}
	for _, g := range u.Delegated {
		put("delegated_grants", g.Name, cells(receipts.Hash(r.Terms), microsOf(g.Expires)), g.Expires)
	}
	for _, name := range u.Revoked {
		put("revoked_grants", name, "", never)
	}
	if r.Link != "" && r.Digest != "" {
		put("enactments", r.Link, r.Subject, never)
	}
	for _, seq := range r.Erases {
		c.ErasedNotes[seq] = true
	}
	switch r.Outcome {
	case receipts.OutcomeBundleApplied:
		put("activations", microsOf(r.Time), cells(r.Subject, r.Actor, r.Link), never)
	case chronicle.BreakOpened:
		terms, err := chronicle.Terms[chronicle.Break](r)
		put("breaks", r.Subject, cells(terms.Kind, r.Action, r.Link, terms.Record), never)
		return err
	case chronicle.BreakClosed:
		put("breaks", "the closing of "+r.Subject, r.Actor, never)
	}
	return nil
}

func expired(expires, now time.Time) bool {
	return !expires.IsZero() && expires.UnixMicro() <= now.UnixMicro()
}

// Difference is a row that is not as it ought to be.
type Difference struct {
	Table, Key string
	// Stored and Due say whether the table has such a row, and whether it ought to.
	Stored, Due bool
}

// Compare lists the rows that differ from the copies, which must have followed the chain to this moment.
func (i *Inspection) Compare(ctx context.Context, c *Copies, now time.Time) (differences []Difference, err error) {
	c.putPresent(i.ledger.installation)
	for table, sql := range copySQL {
		due := c.rows[table]
		maps.DeleteFunc(due, func(_ string, row copyRow) bool { return expired(row.expires, now) })
		stored := map[string]string{}
		if err := i.tx.query(ctx, intoMap(stored), `SELECT c.* FROM (`+sql+`) c WHERE $1::timestamptz IS NOT NULL`, now); err != nil {
			return nil, while("reading the table "+table, err)
		}
		for key, text := range stored {
			if row, isDue := due[key]; !isDue || row.text != text {
				differences = append(differences, Difference{Table: table, Key: key, Stored: true, Due: isDue})
			}
		}
		for key := range due {
			if _, isStored := stored[key]; !isStored {
				differences = append(differences, Difference{Table: table, Key: key, Due: true})
			}
		}
	}
	if i.keys.Required && (!i.vouchedFor(i.standing.mac, i.standing.digest()) || i.standing.keyVersion != i.keys.Version) {
		differences = append(differences, Difference{Table: "installation", Key: "its MAC", Stored: true, Due: true})
	}
	return differences, nil
}

// putPresent fills in the rows that show only how things stand now.
func (c *Copies) putPresent(installation string) {
	clear(c.rows["freezes"])
	for _, f := range c.reader.Freezes {
		c.rows["freezes"][scopeKey(f.Scope)] = copyRow{text: cells(f.By, microsOf(f.At))}
	}
	restore := c.reader.Restore
	c.rows["installation"]["id"] = copyRow{text: installation}
	c.rows["installation"]["authority"] = copyRow{
		text: cells(strconv.FormatInt(c.end.Length, 10), c.end.Hash, c.reader.Bundle, microsOf(restore.At), microsOf(restore.Since)),
	}
}

func scopeKey(s authority.Scope) string { return cells(s.Principal, s.Action, s.Target) }
