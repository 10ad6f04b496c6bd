package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

const (
	defaultPages = 100
	maxPages     = 10_000
)

// pager reads a list of the target's records, for a readback or an inventory.
type pager struct {
	key                 string
	request             *request
	records, more, next *expr.Expr
	maxPages            int
	// absent and gone are nil but in a readback that declares them.
	absent, gone *expr.Expr
}

// pager compiles the request and the paging keys of spec.
func (c *compiler) pager(key string, spec ReadbackSpec, names scope, role connector.Role) pager {
	if listing := c.traits.Listing; listing != nil {
		c.refuse(key+".", listing.Refusal, map[string]bool{"records": spec.Records != "", "more": spec.More != "", "next": spec.Next != ""})
		spec.Records = listing.Records
		spec.More = cmp.Or(listing.More, spec.More)
		spec.Next = cmp.Or(listing.Next, spec.Next)
	}
	return c.pagerOver(key, c.request(key, spec.Request, names, role), spec, names)
}

func (c *compiler) pagerOver(key string, req *request, spec ReadbackSpec, names scope) pager {
	switch {
	case spec.Records == "":
		c.Errorf(key, "records is required")
	case (spec.More == "") != (spec.Next == ""):
		c.Errorf(key, "more and next come together")
	case strings.Contains(string(spec.Records), "|"):
		c.Warnf(key+".records", "a comprehension skips what it cannot read, so a record could be missed; give the list as it comes, and look inside each record in match")
	}
	page := names.with(nameResponse, responseShape)
	return pager{
		key: key, request: req,
		records:  c.expr(key+".records", spec.Records, page, policy.KindArray),
		more:     c.expr(key+".more", spec.More, page, policy.KindBoolean),
		next:     c.expr(key+".next", spec.Next, page, cmp.Or(c.traits.Next, policy.KindString)),
		maxPages: c.bounded(key+".max_pages", spec.MaxPages, defaultPages, maxPages),
	}
}

// These end a walk at its first page. They are findings, not failures.
var (
	errAbsent = errors.New("the target says that there is no such record")
	errGone   = errors.New("the target says that it is gone")
)

// absenceOn gives errAbsent or errGone if a first page says so, and nil if its records are to be read.
func (r *pager) absenceOn(ctx context.Context, reply connector.Reply, page *policy.Scope, failure error) error {
	// A page of records lacks the fields of an error, and can be judged without absent.
	absent, _ := saysSo(ctx, r.absent, reply, page)
	gone, goneErr := saysSo(ctx, r.gone, reply, page)
	switch {
	case absent && gone:
		return errors.New("readback.absent and readback.gone both hold")
	case goneErr != nil:
		return cmp.Or(failure, goneErr)
	case gone:
		return errGone
	case absent:
		return errAbsent
	}
	return failure
}

// walk shows visit each page. It returns nil only after the last, or once visit wants no more.
func (i *Instance) walk(ctx context.Context, c connector.Connector, env connector.Envelope, r *pager, visit func(reply connector.Reply, page *policy.Scope, number int) (more bool, err error)) error {
	req, err := r.request.render(ctx, i.scope)
	if err != nil {
		return err
	}
	seen := map[[sha256.Size]byte]bool{cursor(req): true}
	from := reading{kind: r.key, target: i.action.Target, request: r.request}
	if r.absent != nil || r.gone != nil {
		from.alsoTakes = mayTellOfAbsence
	}
	for page := 1; page <= r.maxPages; page++ {
		more := false
		var stopped error
		err := i.read(ctx, c, env, from, req, func(reply connector.Reply, scope *policy.Scope, failure error) error {
			if page == 1 {
				failure = r.absenceOn(ctx, reply, scope, failure)
			}
			if failure != nil {
				return failure
			}
			more, stopped = visit(reply, scope, page)
			if more && stopped == nil {
				more, stopped = r.hasMore(ctx, scope, reply)
			}
			if more && stopped == nil {
				req, stopped = r.following(ctx, scope, req)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("reading page %d: %w", page, err)
		}
		if stopped != nil || !more {
			return stopped
		}
		if seen[cursor(req)] {
			return fmt.Errorf("page %d leads back to a page that was already read", page)
		}
		seen[cursor(req)] = true
	}
	return fmt.Errorf("the list goes on past %d pages; narrow %s.path, or raise %[2]s.max_pages", r.maxPages, r.key)
}

func (r *pager) hasMore(ctx context.Context, scope *policy.Scope, reply connector.Reply) (bool, error) {
	if r.more != nil {
		return r.more.Holds(ctx, scope)
	}
	if reply.Links["next"] != "" {
		return false, fmt.Errorf("the target links to a next page, but the %s has no more and next", r.key)
	}
	return false, nil
}

// following is the request for the page after the one in scope.
func (r *pager) following(ctx context.Context, scope *policy.Scope, req connector.Request) (connector.Request, error) {
	paged, ok := req.(connector.Paged)
	if !ok {
		return nil, fmt.Errorf("%s.more holds, but the target cannot be asked for another page", r.key)
	}
	return paged.Following(ctx, r.next, scope)
}

// cursor is a hash, since a page may be named by a whole body.
func cursor(req connector.Request) (hash [sha256.Size]byte) {
	if paged, ok := req.(connector.Paged); ok {
		return sha256.Sum256([]byte(paged.Cursor()))
	}
	return hash
}
