package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/identity"
)

// renewBefore is how long before its expiry a credential is renewed.
const renewBefore = time.Minute

// savedLogin keeps its issuer, so that the refresh token goes back only to where it came from.
type savedLogin struct {
	Issuer     identity.Issuer     `json:"issuer"`
	Credential identity.Credential `json:"credential"`
}

// loginStore is the file that holds the login for one server.
type loginStore struct {
	folder dataFolder
	name   string
}

func loginFolder() (dataFolder, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for logins: %w", err)
	}
	return dataFolder(filepath.Join(dir, "remit", "logins")), nil
}

// loginStore is named after the client certificate too. A token outranks a certificate, so otherwise a
// command that was given a workload's certificate would act as whoever last signed in.
func (c *connection) loginStore() (loginStore, error) {
	folder, err := loginFolder()
	if err != nil {
		return loginStore{}, err
	}
	cert := c.cert
	if cert != "" {
		cert, err = filepath.Abs(cert)
	}
	sum := sha256.Sum256([]byte(strings.ToLower(c.addr) + "\n" + cert))
	return loginStore{folder: folder, name: fmt.Sprintf("%x.json", sum[:16])}, err
}

// tokenGiven is true of an empty token too: a script's unset variable must not make it act as its user.
func tokenGiven(flags *pflag.FlagSet) bool {
	_, set := os.LookupEnv("REMIT_TOKEN")
	return set || flags.Changed("token") || flags.Changed("as")
}

// useLogin makes calls carry the saved login, if there is one.
func (c *connection) useLogin(ctx context.Context, config *client.Config) error {
	store, homeless := c.loginStore()
	if usable := homeless == nil && store.exists(); !usable {
		return nil
	}
	config.DialOptions = append(config.DialOptions, grpc.WithPerRPCCredentials(store))
	_, err := store.bearer(ctx)
	return err
}

func (s loginStore) exists() bool {
	_, err := os.Stat(s.folder.path(s.name))
	return err == nil
}

func (s loginStore) read() (saved savedLogin, err error) {
	text, err := os.ReadFile(s.folder.path(s.name))
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		return saved, fmt.Errorf("reading the login in %s: %w; run `remit login` again", s.folder.path(s.name), err)
	}
	return saved, nil
}

func (s loginStore) write(saved savedLogin) error {
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return s.folder.replace(s.name, text)
}

// exclusively keeps two commands from spending one refresh token, which many providers take for theft.
func (s loginStore) exclusively(change func() error) error {
	if err := os.MkdirAll(string(s.folder), 0o700); err != nil {
		return err
	}
	lock, err := s.folder.lock(s.name+".lock", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// bearer returns a token that has not expired.
func (s loginStore) bearer(ctx context.Context) (string, error) {
	saved, err := s.read()
	if err != nil {
		return "", err
	}
	if saved.due() {
		err = s.exclusively(func() error { return s.renew(ctx, &saved) })
	}
	if !time.Now().Before(saved.Credential.Expires) {
		return "", errors.Join(errors.New("your login has expired and could not be renewed; run `remit login` again"), err)
	}
	return saved.Credential.Bearer, nil
}

func (l savedLogin) due() bool {
	return l.Credential.Refresh != "" && time.Until(l.Credential.Expires) < renewBefore
}

func (s loginStore) renew(ctx context.Context, saved *savedLogin) (err error) {
	// Another command may have renewed it while this one waited for the lock.
	*saved, err = s.read()
	if err != nil || !saved.due() {
		return err
	}
	provider, err := saved.Issuer.OAuth(ctx)
	if err != nil {
		return err
	}
	// Once the refresh token is spent, its successor must be kept even if the call is given up.
	renewed, err := provider.Renew(context.WithoutCancel(ctx), saved.Credential.Refresh)
	if err != nil {
		return err
	}
	saved.Credential = renewed
	return s.write(*saved)
}

// end removes the login, whatever the provider says.
func (s loginStore) end(ctx context.Context) error {
	return s.exclusively(func() error {
		saved, _ := s.read() // a damaged file has nothing to revoke
		if err := os.Remove(s.folder.path(s.name)); err != nil || saved.Credential.Refresh == "" {
			return err
		}
		provider, err := saved.Issuer.OAuth(ctx)
		if err == nil {
			err = provider.Revoke(ctx, saved.Credential.Refresh)
		}
		if err != nil {
			return fmt.Errorf("the login is gone from this machine, but its refresh token was not revoked; end the session at %s: %w", saved.Issuer.URL, err)
		}
		return nil
	})
}

// GetRequestMetadata gives each call a live token, so a long command outlasts the one it began with.
func (s loginStore) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	bearer, err := s.bearer(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return map[string]string{"authorization": "Bearer " + bearer}, nil
}

// RequireTransportSecurity is false because the connection's flags have already decided.
func (loginStore) RequireTransportSecurity() bool { return false }
