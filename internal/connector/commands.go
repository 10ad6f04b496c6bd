package connector

import (
	"fmt"
	"slices"
	"strings"
)

// AllowCommand returns nil if the server lets a bundle run these words with these variables set.
//
// An entry of Commands names all the words and all the variables, because most programs will run
// any code for the right argument, or for a variable such as NODE_OPTIONS.
func (s Secrets) AllowCommand(words, variables []string) error {
	if err := s.bounds.AllowCommand(); err != nil {
		return err
	}
	for _, entry := range s.Commands {
		allowed := strings.Fields(entry)
		lacking := slices.Clone(variables)
		for ; len(allowed) > 0 && strings.HasSuffix(allowed[0], "="); allowed = allowed[1:] {
			lacking = slices.DeleteFunc(lacking, func(name string) bool { return name+"=" == allowed[0] })
		}
		if len(lacking) == 0 && slices.Equal(allowed, words) {
			return nil
		}
	}
	return fmt.Errorf("this server does not let a bundle run the command; if it is safe, start the server with --allow-command %q", CommandEntry(words, variables))
}

// AllowCommand refuses every team, since a command can read and dial whatever Remit can.
func (b *Bounds) AllowCommand() error {
	if b == nil {
		return nil
	}
	return b.Refuse("may not run a command; serve it at a url, or declare the target in the root's files")
}

// CommandEntry is the entry of Secrets.Commands that allows a command.
func CommandEntry(words, variables []string) string {
	var entry strings.Builder
	for _, name := range variables {
		entry.WriteString(name + "= ")
	}
	return entry.String() + strings.Join(words, " ")
}
