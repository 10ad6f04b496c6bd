package connector

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var variablePattern = regexp.MustCompile(`^[A-Za-z_*][\w*]*$`)

// CheckSecretPattern says what is wrong with an entry of Bounds.Secrets.
func CheckSecretPattern(pattern string) error {
	dir, name := filepath.Split(pattern)
	switch {
	case variablePattern.MatchString(pattern) && isOwnVariable(pattern):
		return errOwnVariable
	case variablePattern.MatchString(pattern):
		return nil
	case !filepath.IsAbs(pattern):
		return errors.New("expected a variable's name such as BILLING_*, or a path from / such as /run/secrets/billing/*")
	case name == "":
		return errors.New("to allow a folder, end its path with /*")
	case filepath.Clean(pattern) != pattern:
		return errors.New(`the path has an empty, "." or ".." segment`)
	case strings.Contains(dir, "*") || strings.ContainsAny(name, `?[\`) || strings.Contains(pattern, "${"):
		return errors.New("a path may have a * only in its last segment, and no other pattern; /* covers subfolders too")
	}
	return nil
}

// AllowsSecret judges NAME or file:PATH by its text alone. A file's links are judged when it is read.
func (b *Bounds) AllowsSecret(reference string) bool {
	if b == nil {
		return true
	}
	name, isFile := strings.CutPrefix(reference, "file:")
	if !isFile {
		return variableName.MatchString(name) && !isOwnVariable(name) && slices.ContainsFunc(b.Secrets, func(pattern string) bool {
			return variablePattern.MatchString(pattern) && glob(pattern, name)
		})
	}
	// A path that went out and came back would show whether the folders on its way exist.
	if slices.Contains(strings.Split(name, "/"), "..") {
		return false
	}
	return slices.ContainsFunc(b.filePatterns(), func(pattern string) bool {
		dir, last := filepath.Split(pattern)
		inside, ok := strings.CutPrefix(filepath.Clean(name), dir)
		return ok && covers(last, inside)
	})
}

// AllowSecret is AllowsSecret with the error, which is the same whether or not the secret exists.
func (b *Bounds) AllowSecret(reference string) error {
	if b.AllowsSecret(reference) {
		return nil
	}
	return b.Refuse("may not read this secret; the root's teams.%s.secrets lists what it may", b.Team)
}

func (b *Bounds) filePatterns() []string {
	return slices.DeleteFunc(slices.Clone(b.Secrets), func(pattern string) bool {
		return !filepath.IsAbs(pattern) || CheckSecretPattern(pattern) != nil
	})
}

// covers matches a pattern's last segment against a path inside the pattern's folder.
func covers(last, inside string) bool {
	first, _, isBelow := strings.Cut(inside, "/")
	return glob(last, first) && (!isBelow || strings.Contains(last, "*"))
}

// folderOf gives the folder, resolved, of a pattern that covers a path which has no links.
func (b *Bounds) folderOf(resolved string) (folder string, ok bool) {
	if b == nil {
		return "/", true
	}
	for _, pattern := range b.filePatterns() {
		dir, last := filepath.Split(pattern)
		folder, inside, ok := within(dir, resolved)
		// Kubernetes links each name in a volume to the same name in a folder such as ..2027_01_01.
		if version, rest, found := strings.Cut(inside, "/"); found && strings.HasPrefix(version, "..") {
			inside = rest
		}
		if ok && covers(last, inside) {
			return folder, true
		}
	}
	return "", false
}
