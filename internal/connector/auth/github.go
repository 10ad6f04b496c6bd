package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"

	"github.com/remit/remit/internal/connector"
)

// GitHubApp gets the tokens of one installation of an app, from the target itself.
type GitHubApp struct {
	AppID          string `yaml:"app_id,required"`
	InstallationID string `yaml:"installation_id,required"`
	PrivateKey     string `yaml:"private_key,required"`
}

func (g *GitHubApp) check(at connector.Place) {
	for key, text := range map[string]string{"app_id": g.AppID, "installation_id": g.InstallationID} {
		if _, err := strconv.ParseInt(text, 10, 64); err != nil && text != "" && !connector.Substitution.MatchString(text) {
			at.At(key).Errorf("expected the number that GitHub shows")
		}
	}
	checkPEM(at.At("private_key"), g.PrivateKey)
}

// enterprisePath is where GitHub Enterprise Server has its API.
const enterprisePath = "/api/v3"

// gitHubRoot is where the API begins. The target's own URL may go on to one repository.
func gitHubRoot(target *url.URL) string {
	root := target.Scheme + "://" + target.Host
	if strings.HasPrefix(target.Path, enterprisePath) {
		root += enterprisePath
	}
	return root
}

func gitHubTokenURL(target *url.URL, installation string) string {
	return gitHubRoot(target) + "/app/installations/" + installation + "/access_tokens"
}

func (g *GitHubApp) source(use *connector.Use, route Route) (source, error) {
	read := reader{use: use}
	app, appErr := strconv.ParseInt(read.public("app_id", g.AppID), 10, 64)
	installation, installationErr := strconv.ParseInt(read.public("installation_id", g.InstallationID), 10, 64)
	key := read.public("private_key", g.PrivateKey)
	if read.err == nil && errors.Join(appErr, installationErr) != nil {
		read.err = errors.New("app_id and installation_id must be numbers")
	}
	if read.err == nil && use.Bounds() != nil {
		if _, _, err := use.URL(gitHubTokenURL(route.URL, strconv.FormatInt(installation, 10))); err != nil {
			return source{}, fmt.Errorf("github_app gets its tokens below /app/installations: %w", err)
		}
	}
	root := gitHubRoot(route.URL)
	fetch := func(ctx context.Context) (string, time.Time, error) {
		transport, err := route.transport(route.URL, use.Bounds())
		if err != nil {
			return "", time.Time{}, err
		}
		issuer, err := ghinstallation.New(transport, app, installation, []byte(key))
		if err != nil {
			return "", time.Time{}, errors.New("private_key must be the app's RSA key as PEM text")
		}
		issuer.BaseURL = root
		return installationToken(ctx, issuer)
	}
	return source{settings: fmt.Sprintln(root, app, installation, key), fetch: fetch}, read.err
}

func installationToken(ctx context.Context, issuer *ghinstallation.Transport) (string, time.Time, error) {
	value, err := issuer.Token(ctx)
	if refused, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refused.Response != nil {
		_ = refused.Response.Body.Close()
		return "", time.Time{}, refusedBy(refused.Response, "")
	}
	if err != nil {
		return "", time.Time{}, err
	}
	expires, _, err := issuer.Expiry()
	return value, expires, err
}
