package identity

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// This file holds what Remit knows of particular providers.

// hosted reports whether the issuer lies in one of the domains.
func (i Issuer) hosted(domains ...string) bool {
	u, err := url.Parse(i.URL)
	return err == nil && slices.ContainsFunc(domains, func(domain string) bool {
		return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+domain)
	})
}

func (i Issuer) isGoogle() bool { return i.hosted("accounts.google.com") }

func (i Issuer) isOkta() bool { return i.hosted("okta.com", "oktapreview.com", "okta-emea.com") }

func (i Issuer) isEntra() bool {
	return i.hosted("microsoftonline.com", "microsoftonline.us", "microsoftonline.cn", "sts.windows.net", "ciamlogin.com")
}

// isGitHub also finds GitHub Enterprise, under ghe.com or on a server of its own.
func (i Issuer) isGitHub() bool {
	return i.hosted("token.actions.githubusercontent.com", "ghe.com") || strings.HasSuffix(i.URL, "/_services/token")
}

// whyNotForMCP is empty unless the provider is known to give an MCP client no token that Remit can check.
func (i Issuer) whyNotForMCP() string {
	switch {
	case i.isGoogle():
		return "Google's access tokens are not JWTs"
	case i.isGitHub():
		return "GitHub Actions gives tokens only to its own jobs"
	}
	return ""
}

// Doubt is a setting that lets in more callers than its author can have meant, or none.
type Doubt struct{ Key, Message string }

// Doubts lists them for the providers that Remit knows.
func (i Issuer) Doubts() []Doubt {
	var doubts []Doubt
	// A service account has no hd, and is named in full.
	if i.isGoogle() && !i.Require.hasOneOf("hd", "sub", emailClaim) {
		doubts = append(doubts, Doubt{"require", "anyone can get a Google account, even with a verified address in your domain; " +
			"only the claim hd proves that you manage it, so add require: {hd: example.com}"})
	}
	// job_workflow_ref is not among them: any repository can call a public reusable workflow.
	if i.isGitHub() && !i.Require.hasOneOf("repository_owner_id", "repository_id", "repository_owner", "repository", "enterprise_id", "enterprise", "workflow_ref", "sub") {
		doubts = append(doubts, Doubt{"require", "a workflow of any repository at GitHub can get a token for this audience; " +
			"add require: {repository_owner_id: ID} or {repository_id: ID}"})
	}
	if i.isEntra() && i.Subject == emailClaim {
		doubts = append(doubts, Doubt{"subject", "Entra sends no email_verified, so this refuses everyone; use oid"})
	}
	if i.isOkta() && i.Subject == emailClaim {
		doubts = append(doubts, Doubt{"subject", "Okta leaves email_verified out of this token unless you have added that claim, so this may refuse everyone; use sub"})
	}
	if why := i.whyNotForMCP(); why != "" && len(i.MCPScopes) > 0 {
		doubts = append(doubts, Doubt{"mcp_scopes", why + ", so MCP clients are not sent to this issuer"})
	}
	return doubts
}

// askForRenewal gives the parameters with which a sign-in gets a refresh token.
func (i Issuer) askForRenewal(d discovery, scopes []string) []oauth2.AuthCodeOption {
	const scope = "offline_access"
	consent := oauth2.SetAuthURLParam("prompt", "consent")
	switch {
	case i.isEntra():
		// It needs no prompt, and with one turns away users who may not consent for themselves.
		return nil
	case slices.Contains(scopes, scope):
		// OpenID Connect has a provider ignore the scope without this.
		return []oauth2.AuthCodeOption{consent}
	case !slices.Contains(d.Scopes, scope):
		// Google's way, which others ignore. Without the prompt, only a first sign-in would be renewable.
		return []oauth2.AuthCodeOption{oauth2.AccessTypeOffline, consent}
	}
	return nil
}
