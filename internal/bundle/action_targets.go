package bundle

import "iter"

// ActionTargets gives the name of each action with that of its target.
func (b *Bundle) ActionTargets() iter.Seq2[string, string] {
	return func(yield func(action, target string) bool) {
		for name, a := range b.Actions {
			if !yield(name, a.Target) {
				return
			}
		}
	}
}
