package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/suggest"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// loginPatience is how long a person has to finish at the provider.
const loginPatience = 10 * time.Minute

type loginFlags struct {
	connection
	issuer            string
	port              uint16
	device, noBrowser bool
}

func loginCommand() *cobra.Command {
	var f loginFlags
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign in with your company's identity provider",
		Long: `Login signs you in at an OIDC issuer of the server's bundle, and keeps the credential for that server's
address. Other commands use and renew it when they are given no token.`,
		Example: "  remit login --addr remit.example.com:7400",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	f.addServerFlags(flags)
	flags.StringVar(&f.issuer, "issuer", "", "the issuer's `name`, if the bundle has several")
	flags.BoolVar(&f.device, "device", false, "show a code to type on another device")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "print the address to visit, and open nothing")
	flags.Uint16Var(&f.port, "port", 0, "the loopback `port` that the provider redirects to; the default is any")
	cmd.MarkFlagsMutuallyExclusive("device", "port")
	return local(cmd, func(ctx context.Context, out *printer, _ []string) error {
		config, err := f.config(flags)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, loginPatience)
		defer cancel()
		return f.login(ctx, config, out, asideOf(cmd))
	})
}

func (f *loginFlags) login(ctx context.Context, config client.Config, out, aside *printer) error {
	store, err := f.loginStore()
	if err != nil {
		return err
	}
	listed, err := askIdentity(config, func(c remitv1.IdentityServiceClient) (*remitv1.ListIssuersResponse, error) {
		return c.ListIssuers(ctx, &remitv1.ListIssuersRequest{})
	})
	if err != nil {
		return err
	}
	issuer, err := chooseIssuer(listed.GetIssuers(), f.issuer)
	if err != nil {
		return err
	}
	credential, err := f.obtain(ctx, issuer, aside)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it was not finished in time; try again (%w)", err)
	}
	if err != nil {
		return fmt.Errorf("signing in at %s: %w", issuer.URL, err)
	}
	// A credential that Remit refuses must not replace one that works.
	config.Token = credential.Bearer
	who, err := askIdentity(config, func(c remitv1.IdentityServiceClient) (*remitv1.GetCallerResponse, error) {
		return c.GetCaller(ctx, &remitv1.GetCallerRequest{})
	})
	if err != nil {
		return err
	}
	if err := store.exclusively(func() error { return store.write(savedLogin{Issuer: issuer, Credential: credential}) }); err != nil {
		return err
	}
	out.show(who, func() { out.linef("Signed in to %s as %s.", config.Addr, callerText(who)) })
	return nil
}

func (f *loginFlags) obtain(ctx context.Context, issuer identity.Issuer, aside *printer) (identity.Credential, error) {
	provider, err := issuer.OAuth(ctx)
	if err != nil {
		return identity.Credential{}, err
	}
	if f.device {
		return provider.Device(ctx, func(page, code string) { aside.linef("Visit %s and type the code %s", page, code) })
	}
	return f.byBrowser(ctx, provider, aside)
}

func askIdentity[Reply any](config client.Config, call func(remitv1.IdentityServiceClient) (Reply, error)) (reply Reply, err error) {
	remit, err := client.New(config)
	if err != nil {
		return reply, usagef("%w", err)
	}
	defer remit.Close()
	reply, err = call(remitv1.NewIdentityServiceClient(remit.Conn()))
	return reply, explain(err, config)
}

func chooseIssuer(issuers []*remitv1.Issuer, name string) (identity.Issuer, error) {
	var names []string
	for _, i := range issuers {
		names = append(names, i.GetName())
		if i.GetName() == name || name == "" && len(issuers) == 1 {
			return identity.Issuer{
				Name: i.GetName(), URL: i.GetUrl(), Audience: i.GetAudience(),
				ClientID: i.GetClientId(), ClientSecret: i.GetPublicClientSecret(), Scopes: i.GetScopes(),
			}, nil
		}
	}
	switch {
	case len(issuers) == 0:
		return identity.Issuer{}, errors.New("the server's bundle has no issuer with a client_id; ask an operator to add one, or for a token")
	case name == "":
		return identity.Issuer{}, usagef("the server has several issuers; give --issuer with one of %s", strings.Join(names, ", "))
	}
	return identity.Issuer{}, usagef("--issuer: the server has no issuer %q%s", name, suggest.Hint(name, names))
}

func logoutCommand() *cobra.Command {
	var c connection
	cmd := &cobra.Command{
		Use:     "logout",
		Short:   "Forget the credential that login kept",
		Long:    "Logout also asks the provider to revoke the refresh token, if the provider has a way to.",
		Example: "  remit logout --addr remit.example.com:7400",
		Args:    cobra.NoArgs,
	}
	c.addServerFlags(cmd.Flags())
	return local(cmd, func(ctx context.Context, out *printer, _ []string) error {
		store, err := c.loginStore()
		if err != nil {
			return err
		}
		had := store.exists()
		text := "You were not signed in to %s."
		if had {
			switch err := store.end(ctx); {
			case errors.Is(err, identity.ErrNoRevocation):
				asideOf(cmd).linef("Note: %v.", err)
			case err != nil:
				return err
			}
			text = "Signed out of %s."
		}
		out.show(map[string]bool{"signedOut": had}, func() { out.linef(text, c.addr) })
		return nil
	})
}
