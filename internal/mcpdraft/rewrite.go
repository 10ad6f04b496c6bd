package mcpdraft

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/yamltext"
)

// revision is a change to an action that exists.
type revision struct {
	change *Change
	action string
	// keys is all that the action is to say, or nil if it is to go.
	keys object
	// stale and fresh are comments of the draft's own.
	stale, fresh []string
	// heldBack says why it is not made after all.
	heldBack string
}

// rewrite gives all the bundle's files after the sync. It holds back each revision that would break the bundle.
func (s *syncer) rewrite() (bundle.Files, error) {
	names := s.nameAdditions()
	// Each round but the last holds back at least one revision.
	for {
		files, err := s.revised()
		if err == nil {
			err = s.addActions(files, names)
		}
		if err != nil {
			return nil, err
		}
		if len(s.pending())+len(s.additions) > 0 {
			addHelpers(files)
			err = check(files)
		}
		if err == nil {
			s.reportRevisions()
			return files, nil
		}
		if !s.holdBack(problemsOf(err)) {
			return nil, fmt.Errorf("with the new tools, the bundle would not pass its check:\n%w", err)
		}
	}
}

func (s *syncer) pending() []*revision {
	return slices.DeleteFunc(slices.Clone(s.revisions), func(r *revision) bool { return r.heldBack != "" })
}

// revised changes values first and comments second, so that no two edits fall on the same text.
func (s *syncer) revised() (bundle.Files, error) {
	files := maps.Clone(s.bundle.Files)
	edits := map[string][]yamltext.Edit{}
	for _, r := range s.pending() {
		declared := s.text.actions[r.action]
		more, err := r.edits(declared.Field)
		if err != nil {
			r.heldBack = err.Error()
			continue
		}
		edits[declared.file] = append(edits[declared.file], more...)
	}
	if err := s.text.applyTo(files, edits); err != nil {
		return nil, err
	}
	text, err := readDeclarations(files)
	if err != nil {
		return nil, err
	}
	clear(edits)
	faulty := false
	for _, r := range s.pending() {
		declared := text.actions[r.action]
		if !same(text.keys(r.action), r.keys) {
			r.heldBack = "a YAML merge or alias supplies what would change"
			faulty = true
		} else if r.keys != nil {
			edits[declared.file] = append(edits[declared.file], declared.Recomment("params", r.stale, r.fresh)...)
		}
	}
	if faulty {
		return s.revised()
	}
	return files, text.applyTo(files, edits)
}

func (r *revision) edits(action yamltext.Field) ([]yamltext.Edit, error) {
	if r.keys != nil {
		return action.Set(r.keys)
	}
	edit, err := action.Remove()
	return []yamltext.Edit{edit}, err
}

// holdBack gives up the revisions that the problems name or, if they name none, all. It reports whether there were any.
func (s *syncer) holdBack(problems bundle.Problems) bool {
	pending := s.pending()
	if len(pending) == 0 || len(problems) == 0 {
		return false
	}
	const why = "the bundle would not pass its check: "
	for _, r := range pending {
		if at := slices.IndexFunc(problems, r.isNamedBy); at >= 0 {
			r.heldBack = why + problems[at].Message
		}
	}
	if len(s.pending()) == len(pending) {
		for _, r := range pending {
			r.heldBack = why + problems[0].Message
		}
	}
	return true
}

func (r *revision) isNamedBy(problem bundle.Problem) bool {
	if r.keys == nil {
		return strings.Contains(problem.Message, strconv.Quote(r.action))
	}
	rest, found := strings.CutPrefix(problem.Message, "actions."+r.action)
	return found && strings.IndexAny(rest, ".:") == 0
}

func (s *syncer) reportRevisions() {
	for _, r := range s.revisions {
		switch file := s.text.actions[r.action].file; {
		case r.heldBack != "":
			r.change.conflictf("%s stays as you have it, because %s", r.action, r.heldBack)
		case r.keys == nil:
			r.change.updatef("%s is removed from %s", r.action, file)
			// The operator did not remove it, so it is new if it returns.
			delete(s.next, r.change.Tool)
		case !same(r.keys, s.text.keys(r.action)):
			r.change.updatef("%s is updated in %s", r.action, file)
		}
	}
}
