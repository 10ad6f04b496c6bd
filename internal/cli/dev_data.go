package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/replica"
)

const (
	signingKeyFile  = "signing.key"
	verifierKeyFile = "verifier.key"
)

// prepare makes the folder and its keys, unless they are there.
func (d dataFolder) prepare() (keys *keyring.Keyring, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	err = d.exclusively(func() error {
		entries, err := os.ReadDir(string(d))
		if err == nil && len(entries) == 1 { // only the lock, so the folder is ours alone
			err = d.replace(".gitignore", []byte("*\n"))
		}
		if err == nil {
			err = keyring.Create(d.path(signingKeyFile), d.path(verifierKeyFile))
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			keys, err = keyring.Load(d.path(signingKeyFile))
		}
		return err
	})
	return keys, err
}

// inside reports whether reading dir as a bundle would enter the folder.
func (d dataFolder) inside(dir string) bool {
	outer, _ := filepath.Abs(dir)
	inner, _ := filepath.Abs(string(d))
	way, err := filepath.Rel(outer, inner)
	hidden := func(name string) bool { return name != "." && strings.HasPrefix(name, ".") }
	return err == nil && !slices.ContainsFunc(strings.Split(way, string(filepath.Separator)), hidden)
}

// lock takes a lock that ends when its file is closed, or the process dies.
func (d dataFolder) lock(name string, how int) (*os.File, error) {
	file, err := os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// exclusively runs change while no other dev server changes the folder.
func (d dataFolder) exclusively(change func() error) error {
	file, err := d.lock("dev.lock", syscall.LOCK_EX)
	if err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	}
	defer file.Close()
	return change()
}

// replace writes a file that only its owner may read. A reader sees the old content or the new.
func (d dataFolder) replace(name string, content []byte) error {
	draft, err := os.CreateTemp(string(d), ".draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), d.path(name))
}

// setServing adds a server's address to those that --as may use, or removes it.
func (d dataFolder) setServing(addr string, serving bool) error {
	const remembered = 32 // a server that is killed never removes its own
	return d.exclusively(func() error {
		addrs := slices.DeleteFunc(d.addrs(), func(other string) bool { return other == addr })
		if serving {
			addrs = append(addrs, addr)
		}
		return d.replace(addrFile, []byte(strings.Join(addrs[max(0, len(addrs)-remembered):], "\n")+"\n"))
	})
}

// renewTokens gives a token to each principal that has none, or one that the database does not know.
func (d dataFolder) renewTokens(ctx context.Context, owner *replica.Replica, principals []string) error {
	kept, err := d.tokens()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tokens := map[string]string{}
	maps.Copy(tokens, kept)
	for _, principal := range principals {
		session, err := owner.Sessions.SignInByToken(ctx, tokens[principal])
		if err != nil && refusal.Of(err) == nil {
			return err
		}
		if session.Actor.ID != principal {
			issued, err := owner.Access.IssueToken(ctx, principal, 0)
			if err != nil {
				return err
			}
			tokens[principal] = issued.Secret
		}
	}
	text, err := json.MarshalIndent(tokens, "", "  ")
	if err != nil {
		return err
	}
	return d.replace(tokensFile, append(text, '\n'))
}
