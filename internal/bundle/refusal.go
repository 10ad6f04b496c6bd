package bundle

import (
	"errors"
	"strings"
)

// Refusal is why a bundle does not load, with all else that was found.
type Refusal struct {
	Errors, Warnings Problems
}

// Error gives one problem a line, the errors first.
func (r *Refusal) Error() string {
	lines := []string{r.Errors.Error()}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning.String())
	}
	return strings.Join(lines, "\n")
}

// Unwrap gives the errors alone.
func (r *Refusal) Unwrap() error { return r.Errors }

func (l *loader) refusal() *Refusal {
	if l.incomplete {
		// Most would be about what the unread file declares.
		return &Refusal{Errors: l.errors.sorted()}
	}
	return &Refusal{l.errors.sorted(), l.warnings.sorted()}
}

// IsRefusal reports whether an error is about a bundle's own problems.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*Refusal](err)
	return ok
}
