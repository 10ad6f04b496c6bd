package access

import "github.com/remit/remit/internal/authority"

// WhyNamedByFreeze finds a freeze that names the caller.
func (c Caller) WhyNamedByFreeze() *authority.Reason {
	c.of.lock()
	defer c.of.unlock()
	return c.of.graph.WhyNamedByFreeze(c.Principal)
}
