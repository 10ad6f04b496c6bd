package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/receipts"
)

// AuthorityVersion counts the changes of authority so far. It is only a hint that Standing has news.
// It also sets the clock.
func (l *Ledger) AuthorityVersion(ctx context.Context) (int64, error) {
	var version int64
	unconfirmed := database{l.authority, confirmWrites}
	r := clockReading{asked: time.Now()}
	if err := unconfirmed.row(ctx, `SELECT version, clock_timestamp() FROM installation`).Scan(&version, &r.at); err != nil {
		return 0, while("reading authority", err)
	}
	r.answered = time.Now()
	l.clock.observe(r)
	return version, nil
}

// Standing is how far authority has got.
type Standing struct {
	// Version is what commits are guarded by.
	Version int64
	// End is the last receipt of the authority chain that a replica vouches for. What follows it is forged.
	End Tip
}

// Standing reads the present standing of authority.
func (l *Ledger) Standing(ctx context.Context) (Standing, error) {
	var read standingRead
	b := &pgx.Batch{}
	read.queue(b, ``)
	if err := (database{l.authority, confirmReads}).sendAtOneMoment(ctx, b); err != nil {
		return Standing{}, while("reading authority", err)
	}
	return l.standingOf(&read, l.learnRowKeys(&read.installationRow))
}

// standingRead is the two places where the end of the authority chain is vouched for. Either is enough.
type standingRead struct {
	installationRow
	last []markedReceipt
}

type markedReceipt struct{ Body, MAC []byte }

func (s *standingRead) queue(b *pgx.Batch, lock string) {
	b.Queue(selectInstallation + lock).QueryRow(s.scan)
	s.queueLast(b)
}

func (s *standingRead) queueLast(b *pgx.Batch) {
	b.Queue(`SELECT body, mac FROM receipts WHERE chain = $1 ORDER BY seq DESC LIMIT 4`, receipts.AuthorityChain).Query(into(&s.last, pgx.RowToStructByPos[markedReceipt]))
}

func (l *Ledger) standingOf(s *standingRead, keys *rowmac.Keys) (Standing, error) {
	standing := Standing{Version: s.version}
	vouched := !keys.Required || keys.Check(s.mac, s.digest()) == nil
	if vouched {
		standing.End = s.end
	}
	for _, last := range s.last {
		if !l.keys.VerifyMAC(last.Body, last.MAC) {
			continue
		}
		if r, err := receipts.Parse(last.Body); err == nil && r.Chain == receipts.AuthorityChain && r.Seq >= standing.End.Length {
			standing.End = Tip{r.Seq + 1, receipts.Hash(last.Body)}
		}
		return standing, nil
	}
	if !vouched {
		return standing, fmt.Errorf("%w: no replica vouches for its end", ErrChainBroken)
	}
	return standing, nil
}

// ErrChainBroken says that the authority chain does not lead from one tip to another.
var ErrChainBroken = errors.New("the authority chain has been altered in the database, and must be put back from a backup")

// Amended is a receipt of the authority chain.
type Amended struct {
	receipts.Receipt
	Body, Beside []byte
}

const amendedPage = 2000

// AuthorityChain calls each with the receipts between two tips, a page at a time. Only the hash of the
// last vouches for the others, so they count only if it returns nil.
func (l *Ledger) AuthorityChain(ctx context.Context, from, to Tip, each func([]Amended) error) error {
	for from.Length < to.Length {
		page, err := collect(ctx, database{l.authority, confirmWrites}, scanAmended,
			`SELECT body, detail FROM receipts WHERE chain = $1 AND seq >= $2::bigint AND seq < $3::bigint ORDER BY seq`,
			receipts.AuthorityChain, from.Length, min(from.Length+amendedPage, to.Length))
		if err != nil {
			return while("reading authority", err)
		}
		if len(page) == 0 {
			return brokenAt(from.Length)
		}
		for i := range page {
			a := &page[i]
			a.Receipt, err = receipts.Parse(a.Body)
			if err != nil || a.Seq != from.Length || a.Prev != from.Hash {
				return brokenAt(from.Length)
			}
			from = Tip{from.Length + 1, receipts.Hash(a.Body)}
		}
		if err := each(page); err != nil {
			return err
		}
	}
	if from != to {
		return brokenAt(to.Length - 1)
	}
	return nil
}

// AuthorityReceipt reads one receipt of the authority chain, or returns ErrNotFound. Nothing vouches for it.
func (l *Ledger) AuthorityReceipt(ctx context.Context, seq int64) (Amended, error) {
	a, err := first(ctx, l.db, scanAmended, `SELECT body, detail FROM receipts WHERE chain = $1 AND seq = $2`, receipts.AuthorityChain, seq)
	if err != nil {
		return a, while("reading authority", err)
	}
	a.Receipt, err = receipts.Parse(a.Body)
	if err != nil || a.Seq != seq {
		return a, brokenAt(seq)
	}
	return a, nil
}

func scanAmended(row pgx.CollectableRow) (a Amended, err error) {
	err = row.Scan(&a.Body, &a.Beside)
	return a, err
}

func brokenAt(seq int64) error {
	return fmt.Errorf("%w: it breaks at or just before its receipt number %d", ErrChainBroken, seq)
}

// TokenHashes reads the hashes of tokens' secrets, which release 1 kept only in their rows.
func (l *Ledger) TokenHashes(ctx context.Context, ids []string) (map[string][]byte, error) {
	hashes := map[string][]byte{}
	err := database{l.authority, confirmWrites}.query(ctx, intoMap(hashes), `SELECT id, hash FROM tokens WHERE id = ANY($1)`, ids)
	return hashes, while("reading tokens", err)
}

// Token reads the copy of a token however old, or returns ErrNotFound. Nothing vouches for it.
func (l *Ledger) Token(ctx context.Context, id string) (authority.Token, error) {
	token, err := first(ctx, l.db, scanToken, `SELECT id, hash, principal, created, expires, revoked, made_with FROM tokens WHERE id = $1`, id)
	if err != nil {
		return token, while("reading a token", err)
	}
	return token, nil
}

func scanToken(row pgx.CollectableRow) (authority.Token, error) {
	var t authority.Token
	var expires *time.Time
	err := row.Scan(&t.ID, &t.Hash, &t.Principal, &t.Created, &expires, &t.Revoked, &t.MadeWith)
	if expires != nil {
		t.Expires = *expires
	}
	return t, err
}

func scanGrant(row pgx.CollectableRow) (authority.Grant, error) {
	var grant authority.Grant
	var body []byte
	if err := row.Scan(&body); err != nil {
		return grant, err
	}
	// A field from a later release may narrow the grant.
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&grant)
	return grant, err
}
