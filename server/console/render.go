package console

import (
	"bytes"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/remit/remit/internal/plaintext"
)

// page is what a reader gives to the template of that name.
type page struct {
	template string
	status   int
	// Title is never a user's text. Section is the name of the link that leads here.
	Title, Section string
	// Lead says what became of a form, and Problem what is wrong. Cause is the same for an operator, and is folded away.
	Lead, Problem, Cause string
	// Typed holds the fields of a form that was not carried out, and Kept the person's own words among them.
	Typed url.Values
	Kept  string
	// Source is the page's own address. If Every is set, its live parts are fetched again from there so often.
	Source string
	Every  time.Duration
	// Next is the address of the next page of a list.
	Next string
	// Teams are those that the page can be narrowed to.
	Teams []choice
	Data  any
}

const (
	often  = 3 * time.Second
	seldom = 30 * time.Second
)

func failurePage(httpStatus int, message string) page {
	title, known := map[int]string{
		http.StatusNotFound: "Not found", http.StatusForbidden: "You need another grant to see this", http.StatusBadRequest: "That did not work",
	}[httpStatus]
	if !known {
		title = "Remit cannot answer just now"
	}
	return page{template: "failure", status: httpStatus, Title: title, Data: message}
}

// templates are parsed on first use, so that no other command pays for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "pages/layout.html", "pages/parts/*.html"))
	names, _ := fs.Glob(files, "pages/*.html") // the pattern is well formed
	byName := map[string]*template.Template{}
	for _, name := range names {
		byName[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return byName
})

// respond sends a page to someone who is signed in.
func (c *console) respond(v *visit, p page) {
	send(v.w, c.frame(v, p), func(html string) string { return c.withoutDeadEnds(v, html) })
}

// render sends a page to anyone.
func render(w http.ResponseWriter, p page) {
	send(w, frame{page: p}, func(html string) string { return html })
}

// send sends a whole page or none: half of one could hide what an approver should have seen.
func send(w http.ResponseWriter, f frame, finish func(html string) string) {
	var html strings.Builder
	if err := templates()[f.template].Execute(&html, f); err != nil {
		http.Error(w, "The page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(f.status, http.StatusOK))
	_, _ = w.Write(reveal(finish(html.String())))
}

// reveal names each hidden character in a page's text by its code point. It works on the finished page,
// so that no template can forget it. There, < and > belong to tags alone: all others have been escaped.
func reveal(html string) []byte {
	out := bytes.NewBuffer(make([]byte, 0, len(html)))
	inTag := false
	// A textarea holds the person's own text, and a mark there would be sent back as part of it.
	inTextarea := false
	for i, r := range html {
		if r == '<' || r == '>' {
			inTag = r == '<'
		}
		if r == '<' {
			inTextarea = strings.HasPrefix(html[i:], "<textarea")
		}
		if inTag || inTextarea || !unseen(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(out, `<mark class="unseen" title="A character that is invisible, or changes how others are shown">%U</mark>`, r)
		}
	}
	return out.Bytes()
}

const blankBraille = '\u2800'

// unseen also covers what passes for a space.
func unseen(r rune) bool {
	if r >= ' ' && r <= '~' || r == '\n' || r == '\t' {
		return false
	}
	return plaintext.Hidden(r) || unicode.Is(unicode.Zs, r) || r == blankBraille
}
