package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/policy"
)

// Problem is one thing wrong with a bundle. File is empty, and Line zero, where they do not apply.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	switch {
	case p.File == "":
		return p.Message
	case p.Line == 0:
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is a list in the order of file and line.
type Problems []Problem

// Error gives one problem a line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func (p Problems) sorted() Problems {
	slices.SortFunc(p, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(p)
}

// report gathers the problems of one load.
type report struct {
	errors, warnings Problems
	// stored says that the bundle has been accepted before.
	stored bool
}

// errorf reports a problem at a node, unless it would only follow from one that reading the YAML found.
func (r *report) errorf(at *node, format string, args ...any) {
	if !at.unread {
		r.errors = append(r.errors, at.problem(format, args...))
	}
}

func (r *report) warnf(at *node, format string, args ...any) {
	if !at.unread {
		r.warnings = append(r.warnings, at.problem(format, args...))
	}
}

// objectf reports what keeps a new bundle out, although it could be served. A check that is added
// after a release must use it, or warnf, because a stored bundle has to load under every later one.
func (r *report) objectf(at *node, format string, args ...any) {
	if !at.unread {
		r.object(at.problem(format, args...))
	}
}

func (r *report) object(p Problem) {
	if r.stored {
		r.warnings = append(r.warnings, p)
	} else {
		r.errors = append(r.errors, p)
	}
}

// unreadable reports that a node's value could not be read.
func (r *report) unreadable(at *node, format string, args ...any) {
	r.errorf(at, format, args...)
	at.unread = true
}

func (r *report) fileError(file string, line int, format string, args ...any) {
	r.errors = append(r.errors, Problem{file, line, fmt.Sprintf(format, args...)})
}

func (r *report) addProblems(n *node, problems []action.Problem) {
	for _, p := range problems {
		switch {
		case p.Warning:
			r.warnf(n.at(p.Key), "%s", p.Message)
		case p.OnlyIfNew:
			r.objectf(n.at(p.Key), "%s", p.Message)
		default:
			r.errorf(n.at(p.Key), "%s", p.Message)
		}
	}
}

func (r *report) addRego(problems []policy.Problem) {
	for _, p := range problems {
		if problem := (Problem{p.File, p.Line, p.Message}); p.Warning {
			r.warnings = append(r.warnings, problem)
		} else {
			r.errors = append(r.errors, problem)
		}
	}
}
