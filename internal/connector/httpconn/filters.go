package httpconn

import (
	"regexp"

	"github.com/remit/remit/internal/connector"
)

// filter finds a state or an amount that is given a value, in a URL's query or in an object.
var filter = regexp.MustCompile(`(?i)[?&"](?:\w+\[)?((?:\w+[._-])?(?:status|state|amount))\]?(?:=|"\s*:[\s("]*)(all\b|any\b)?`)

// reviewFilters warns of a readback that asks the target to leave out records which may be the intent's own.
// That is the same slip as a match that tests too much.
func (k *keys) reviewFilters(c connector.Compiler) {
	for key, text := range map[string]string{"path": k.Path, "query": string(k.Query), "json": string(k.JSON), "form": string(k.Form)} {
		for _, found := range filter.FindAllStringSubmatch(text, -1) {
			if everything := found[2] != ""; !everything {
				c.Warnf(key, "this asks only for records with a certain %s; if the intent's own record has another, it is missed and the call may be sent again; ask for all, and test it in agrees or status", found[1])
			}
		}
	}
}
