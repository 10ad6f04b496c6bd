package access

import (
	"time"

	"github.com/remit/remit/internal/authority"
)

// JudgeAuthors says whether what the authors of some evidence wrote counts for a request at a given time.
func (a *Authority) JudgeAuthors(authors []authority.Author, req authority.Request, at time.Time) authority.Standing {
	a.lock()
	defer a.unlock()
	return a.graph.JudgeAuthors(authors, req, at)
}

// JudgeAuthorsUnder is JudgeAuthors as it would be if just these freezes were in force.
func (a *Authority) JudgeAuthorsUnder(freezes []authority.FreezeOrder, authors []authority.Author, req authority.Request, at time.Time) authority.Standing {
	a.lock()
	defer a.unlock()
	return a.graph.JudgeAuthorsUnder(freezes, authors, req, at)
}

// CannotSend says which freeze keeps the caller from changing runs, or returns nil.
func (c Caller) CannotSend() *authority.Reason {
	c.of.lock()
	defer c.of.unlock()
	return c.of.graph.WhySilenced(c.Principal)
}
