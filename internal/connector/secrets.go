package connector

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// MaxSecretBytes bounds one ${file:PATH}.
const MaxSecretBytes = 1 << 20

// Secrets says what a bundle's ${NAME} and ${file:PATH} may read on this server. The zero value allows nothing.
type Secrets struct {
	// Env holds patterns of variable names, with *. REMIT_* and PG* are never given.
	Env []string
	// Dirs are the folders that files may lie in, once every link is followed. /proc is never given.
	Dirs []string
	// Forbidden are files and folders that are never given, such as Remit's keys.
	Forbidden []string
	// Commands are the command lines that an MCP target may run. Each begins with NAME= for every variable that it may set.
	Commands []string
	// Lookup reads a variable. Nil means os.LookupEnv.
	Lookup func(string) (string, bool)

	// bounds narrow all of the above for a team's target. Target.Connect sets them.
	bounds *Bounds
}

// Substitution matches a ${NAME} or a ${file:PATH}.
var Substitution = regexp.MustCompile(`\$\{([A-Za-z_]\w*|file:[^}]+)\}`)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Expand replaces each ${NAME} and ${file:PATH} with its present value, which is not searched for more.
// A connector expands through a Use, so that it can redact.
func (s Secrets) Expand(text string) (string, error) {
	return s.expand(text, func(_, _ string) {})
}

func (s Secrets) expand(text string, seen func(reference, value string)) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		reference, after, closed := strings.Cut(rest, "}")
		if !closed {
			return "", errors.New("a ${ has no closing }; write ${NAME} or ${file:PATH}")
		}
		value, err := s.read(reference)
		if err != nil {
			return "", fmt.Errorf("${%s}: %w", reference, err)
		}
		seen(reference, value)
		out.WriteString(before)
		out.WriteString(value)
		text = after
	}
}

func (s Secrets) read(reference string) (string, error) {
	if name, ok := strings.CutPrefix(reference, "file:"); ok {
		return s.File(name)
	}
	return s.variable(reference)
}

var errOwnVariable = errors.New("REMIT_* and PG* variables are Remit's own and are never given to a bundle; use another name")

func isOwnVariable(name string) bool {
	upper := strings.ToUpper(name)
	return strings.HasPrefix(upper, "REMIT_") || strings.HasPrefix(upper, "PG")
}

func (s Secrets) variable(name string) (string, error) {
	matches := func(pattern string) bool { return glob(pattern, name) }
	switch outside := s.bounds.AllowSecret(name); {
	case !variableName.MatchString(name):
		return "", errors.New("not a variable's name; write ${NAME} or ${file:PATH}")
	case isOwnVariable(name):
		return "", errOwnVariable
	case outside != nil:
		return "", outside
	case !slices.ContainsFunc(s.Env, matches):
		return "", errors.New("this server does not let a bundle read the variable; add it to the server's allowed variables")
	}
	lookup := s.Lookup
	if lookup == nil {
		lookup = os.LookupEnv
	}
	if value, _ := lookup(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("the variable is unset or empty; set %s in the server's environment", name)
}

// File is the value of ${file:name}.
func (s Secrets) File(name string) (string, error) {
	file, err := s.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	content, err := io.ReadAll(io.LimitReader(file, MaxSecretBytes+1))
	if err != nil {
		return "", err
	}
	if len(content) > MaxSecretBytes {
		return "", fmt.Errorf("the file is larger than %d bytes", MaxSecretBytes)
	}
	value := strings.TrimPrefix(string(content), byteOrderMark)
	if line, ok := strings.CutSuffix(value, "\n"); ok {
		value = strings.TrimSuffix(line, "\r")
	}
	if value == "" {
		return "", errors.New("the file is empty; write the value into it")
	}
	return value, nil
}

func (s Secrets) open(name string) (*os.File, error) {
	if !filepath.IsAbs(name) {
		return nil, errors.New("the path is relative; give it from /")
	}
	if err := s.bounds.AllowSecret("file:" + name); err != nil {
		return nil, err
	}
	// One message for both, so that a bundle cannot learn which files exist elsewhere.
	unavailable := errors.New("no such file in the folders that this server lets a bundle read; create it, or add its folder to the server's allowed folders")
	if s.bounds != nil {
		unavailable = fmt.Errorf("no such file, with every link followed, in what both this server and the root's teams.%s.secrets allow", s.bounds.Team)
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, unavailable
	}
	teamDir, ok := s.bounds.folderOf(resolved)
	if !ok {
		return nil, unavailable
	}
	for _, dir := range s.Dirs {
		dir, inside, ok := within(dir, resolved)
		if !ok {
			continue
		}
		if s.forbids(resolved) || strings.HasPrefix(filepath.Clean(name), "/proc/") {
			return nil, errors.New("the file is Remit's own and is never given to a bundle")
		}
		// Both folders hold the file, so the longer lies within the other.
		if len(teamDir) > len(dir) {
			dir = teamDir
			inside = strings.TrimPrefix(resolved, teamDir+"/")
		}
		root, err := os.OpenRoot(dir) // holds even if a link is swapped in meanwhile
		if err != nil {
			return nil, err
		}
		defer root.Close()
		return root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not hang the call
	}
	return nil, unavailable
}

// within splits a path that has no links into dir, resolved, and the rest.
func within(dir, resolved string) (root, inside string, ok bool) {
	if dir == "" {
		return "", "", false
	}
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err == nil {
		inside, err = filepath.Rel(root, resolved)
	}
	return root, inside, err == nil && filepath.IsLocal(inside)
}

// forbids compares files, not names, which differ with case and hard links.
func (s Secrets) forbids(resolved string) bool {
	var forbidden []os.FileInfo
	for _, name := range append([]string{"/proc"}, s.Forbidden...) {
		if info, err := os.Stat(name); err == nil {
			forbidden = append(forbidden, info)
		}
	}
	for name := resolved; ; name = filepath.Dir(name) {
		info, err := os.Stat(name)
		if err != nil || slices.ContainsFunc(forbidden, func(f os.FileInfo) bool { return os.SameFile(f, info) }) {
			return true
		}
		if name == filepath.Dir(name) {
			return false
		}
	}
}
