package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const defaultData = ".remit"

// The files of a data folder.
const (
	tokensFile = "tokens.json"
	addrFile   = "addr"
)

// dataFolder is where `remit dev` keeps its keys, tokens and database.
type dataFolder string

func (d dataFolder) path(name string) string { return filepath.Join(string(d), name) }

// tokens returns each principal's token.
func (d dataFolder) tokens() (tokens map[string]string, err error) {
	text, err := os.ReadFile(d.path(tokensFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &tokens); err != nil {
		return nil, fmt.Errorf("reading %s: %w; remove it, and `remit dev` makes new tokens", d.path(tokensFile), err)
	}
	return tokens, nil
}

// awaitToken gives a dev server a moment to notice a team's principal that has just been applied.
func (d dataFolder) awaitToken(principal string) (map[string]string, error) {
	mayCome := strings.Contains(principal, ".") && !strings.Contains(principal, "@") && len(d.addrs()) > 0
	for end := time.Now().Add(3 * time.Second); ; time.Sleep(reloadPoll / 3) {
		tokens, err := d.tokens()
		if err != nil || tokens[principal] != "" || !mayCome || time.Now().After(end) {
			return tokens, err
		}
	}
}

func (d dataFolder) token(principal string) (string, error) {
	tokens, err := d.awaitToken(principal)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", usagef("--as needs the tokens of a dev server, and there is no %s; run `remit dev` here, or name its folder with --data", d.path(tokensFile))
	case err == nil && tokens[principal] == "":
		return "", usagef("--as: the dev server has no principal %q; it has %s", principal, strings.Join(slices.Sorted(maps.Keys(tokens)), ", "))
	}
	return tokens[principal], err
}

// addrs lists the gRPC addresses of the folder's dev servers, in the order in which they started.
func (d dataFolder) addrs() []string {
	text, _ := os.ReadFile(d.path(addrFile)) // no file, no server
	return strings.Fields(string(text))
}

// addr has no default: the folder's tokens go only to a server that was started on it.
func (d dataFolder) addr() (string, error) {
	addrs := d.addrs()
	if len(addrs) == 0 {
		return "", fmt.Errorf("no dev server is running on the data folder %s; start one with `remit dev`", d)
	}
	return addrs[len(addrs)-1], nil
}
