package console

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A writer carries out a form, and says where to go next.
type writer func(*visit) (next string, err error)

// Every form that changes something has these fields, from the template "form".
const (
	// shownToField is who the page was made for.
	shownToField = "shown-to"
	// shownAtField is the page's address.
	shownAtField = "shown-at"
)

// errAsk is what a writer returns to have its page put a question first.
var errAsk = errors.New("the form needs an answer")

// submit shows a refusal on the form's own page, with what was typed.
func (c *console) submit(write writer, read reader) http.Handler {
	return c.signedIn(func(v *visit) error {
		next, refusal := "", v.checkShownTo()
		if refusal == nil {
			next, refusal = write(v)
		}
		if refusal == nil {
			http.Redirect(v.w, v.Request, next, http.StatusSeeOther)
			return nil
		}
		p, err := read(v)
		switch {
		case errors.Is(refusal, errAsk) && err != nil:
			return err
		case errors.Is(refusal, errAsk):
			p.Typed = v.PostForm
		case err != nil:
			return refusal
		default:
			p = p.refusing(v, refusal)
		}
		c.respond(v, p)
		return nil
	})
}

// checkShownTo refuses a form from a tab that still shows whoever was signed in before.
func (v *visit) checkShownTo() error {
	if shownTo := v.PostFormValue(shownToField); v.fromPage() && shownTo != v.caller.GetPrincipal() {
		return conflict("that page was for %.100s, and this browser is now signed in as %s", shownTo, v.caller.GetPrincipal())
	}
	return nil
}

// fromPage is false of a program that posts the fields of release 1. It has seen no page that could be out of date.
func (v *visit) fromPage() bool { return v.PostForm.Has(shownToField) }

// conflict refuses a form that was made for a state of things which has passed.
func conflict(format string, args ...any) error { return status.Errorf(codes.Aborted, format, args...) }

// required gives what was typed in a field, or an error that asks for it.
func (v *visit) required(field, what string) (string, error) {
	text := v.typed(field)
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsSpace(r) && !unseen(r) }) {
		return "", invalid("say %s", what)
	}
	return text, nil
}

func (v *visit) typed(field string) string {
	return strings.ToValidUTF8(strings.TrimSpace(v.PostFormValue(field)), "\uFFFD")
}

// mayHaveActed are the errors that do not say whether a change was made.
var mayHaveActed = []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown}

// refusing tells on the page what became of a form, and keeps its text.
func (p page) refusing(v *visit, cause error) page {
	httpStatus, message := explain(cause)
	p.status = httpStatus
	if v.Method != http.MethodPost {
		return p
	}
	p.Lead = "Nothing was recorded."
	if slices.Contains(mayHaveActed, status.Code(cause)) {
		p.Lead = "Remit cannot tell whether this was recorded. Look before you send it again."
	}
	if p.template != "failure" {
		p.Problem = message
	}
	p.Typed = v.PostForm
	p.Kept = ownWords(v.PostForm)
	return p
}

// wordFields are the fields in which people write their own words.
var wordFields = []string{"note", "reason", "thaw-reason"}

func ownWords(form url.Values) string {
	for _, field := range wordFields {
		if text := strings.TrimSpace(form.Get(field)); text != "" {
			return text
		}
	}
	return ""
}

// A draft is a form that came without a session. It waits in a cookie while its sender signs in again, and is never sent on.
type draft struct {
	ShownTo, Path string
	Words         url.Values
	// TicksLost says that more members of a batch were ticked than a cookie should hold.
	TicksLost bool
	// AnswersLost says the same of what was typed in a task's form.
	AnswersLost bool
}

// maxDraftAnswers is in bytes, and fits in the cookies even if JSON escapes much of it.
const maxDraftAnswers = 4000

// maxDraftTicks fit in one cookie.
const maxDraftTicks = 80

var drafts = sealed[draft]{"remit-draft"}

const draftLife = 30 * time.Minute

// sendToSignIn leads back to the page that was asked for, or that held the form.
func (c *console) sendToSignIn(v *visit) {
	query := url.Values{}
	next := v.URL.RequestURI()
	if v.Method == http.MethodPost {
		next = localPath(v.PostFormValue(shownAtField))
		query.Set(unrecordedKey, "1")
		d := draft{ShownTo: v.PostFormValue(shownToField), Path: next, Words: url.Values{}}
		for _, field := range wordFields {
			d.Words.Set(field, v.typed(field))
		}
		ticks := ticksIn(v.PostForm)
		d.TicksLost = len(ticks) > maxDraftTicks
		if !d.TicksLost {
			d.Words[tickField] = ticks
		}
		answers := answersIn(v.PostForm)
		d.AnswersLost = len(answers.Encode()) > maxDraftAnswers
		if !d.AnswersLost {
			maps.Copy(d.Words, answers)
		}
		_ = drafts.set(c, v.w, v.Request, d, time.Now().Add(draftLife)) // one that is too long would have been refused
	}
	if next != "/" {
		query.Set("next", next)
	}
	http.Redirect(v.w, v.Request, strings.TrimSuffix("/signin?"+query.Encode(), "?"), http.StatusSeeOther)
}

// withDraft gives a page back what was typed on it before the session ended.
func (c *console) withDraft(v *visit, p page) page {
	e, ok := drafts.get(c, v.Request)
	if !ok || e.Value.Path != v.URL.RequestURI() {
		return p
	}
	drafts.clear(c, v.w, v.Request)
	p.Lead = "Nothing was recorded."
	p.Problem = "your session had ended before you sent the form; look again, and send it if you still want to"
	samePerson := e.Value.ShownTo == v.caller.GetPrincipal()
	if e.Value.TicksLost || (!samePerson && e.Value.Words.Get(tickField) != "") {
		p.Problem = "your session had ended before you sent the form, and your ticks could not be kept; tick those members again"
	}
	if e.Value.AnswersLost {
		p.Problem = "your session had ended before you sent the form, and your answer was too long to keep; your browser's Back button may still have it"
	}
	if samePerson {
		p.Typed = e.Value.Words
		p.Kept = ownWords(e.Value.Words)
	}
	return p
}
