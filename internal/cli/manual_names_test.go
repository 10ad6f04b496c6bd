package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// names maps each id, digest and address on a page to the one that took its place in this run.
type names map[string]string

const ellipsis = ` ?\.\.\. ?`

var (
	loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

	// nameForms are the values that differ in every run, and that a later command may use.
	nameForms = []string{
		`\bin_[a-z0-9]{8,}`,                  // an intent
		`\bba_[a-z0-9]{8,}`,                  // a batch
		`\brun_[a-z0-9]{8,}(?:\.[a-z0-9]+)?`, // a run, or a handle in one
		`\btk_[a-z0-9]{8,}`,                  // a token's id
		`\bdg_[a-z0-9]{8,}`,                  // a delegated grant
		`\bremit_[A-Z2-7]{26}`,               // a token
		`\b[0-9a-f]{64}\b`,                   // a digest
		`\b[0-9a-f]{12}\b`,                   // the beginning of one
		loopback.String(),
	}
	// timeForms are the values that differ in every run, and that nothing uses again.
	timeForms = []string{
		`\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:\d\d)?)?`, // a day or a moment
		`\d\d:\d\d:[\d.]+`,               // a time of day
		`\b(?:[\d.]+(?:h|ms|m|µs|s))+\b`, // a duration
	}
	varyingForms = slices.Concat([]string{ellipsis}, nameForms, timeForms)

	anyName = regexp.MustCompile(strings.Join(nameForms, "|"))
	// varying has one group for each of varyingForms.
	varying = regexp.MustCompile("(" + strings.Join(varyingForms, ")|(") + ")")
)

// match reports whether a command printed what the page shows, and learns the names in it. Any white
// space counts as one space, and an ellipsis stands for any text.
func (n names) match(shown, printed string) bool {
	pattern, shownNames := patternOf(singleSpaced(shown))
	found := pattern.FindStringSubmatch(singleSpaced(printed))
	if found == nil {
		return false
	}
	for i, name := range shownNames {
		actual := found[i+1]
		if known, ok := n[name]; ok && known != actual {
			return false
		}
		n[name] = actual
	}
	return true
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

// patternOf makes a pattern of the output that a page shows. It has a group for each name that it returns.
func patternOf(shown string) (*regexp.Regexp, []string) {
	var pattern strings.Builder
	var shownNames []string
	done := 0
	for _, at := range varying.FindAllStringSubmatchIndex(shown, -1) {
		pattern.WriteString(regexp.QuoteMeta(shown[done:at[0]]))
		done = at[1]
		switch form := formOf(at); {
		case form == ellipsis:
			pattern.WriteString(".*?")
		case slices.Contains(nameForms, form):
			pattern.WriteString("(" + form + ")")
			shownNames = append(shownNames, shown[at[0]:at[1]])
		default:
			pattern.WriteString(form)
		}
	}
	pattern.WriteString(regexp.QuoteMeta(shown[done:]))
	return regexp.MustCompile("^" + pattern.String() + "$"), shownNames
}

// formOf says which form a match of varying has. The offsets come in pairs, and the first is of the whole match.
func formOf(offsets []int) string {
	matched := slices.IndexFunc(offsets[2:], func(offset int) bool { return offset >= 0 })
	return varyingForms[matched/2]
}

// apply puts this run's names into a command. An address that no server has yet is one to listen on.
func (n names) apply(command string) string {
	return anyName.ReplaceAllStringFunc(command, func(name string) string {
		if loopback.MatchString(name) {
			return cmp.Or(n[name], anyPort)
		}
		return cmp.Or(n[name], name)
	})
}

// forgetAddresses lets a server that starts again show the same addresses, although it gets new ports.
func (n names) forgetAddresses(shown string) {
	for _, address := range loopback.FindAllString(shown, -1) {
		delete(n, address)
	}
}
