package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func grantCommand() *cobra.Command {
	return family("grant", "Show, delegate and revoke authority",
		grantListCommand(), grantTreeCommand(), whoCanCommand(), whatCanCommand(),
		delegateCommand(), grantRevokeCommand(), budgetsCommand())
}

func grantListCommand() *cobra.Command {
	var request remitv1.ListGrantsRequest
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List grants, and the freezes in force",
		Example: "  remit grant list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		return s.showGrants(ctx, &request, "No grants.", nil)
	})
	cmd.Flags().StringVar(&request.Principal, "principal", "", "only those that this `principal` holds")
	cmd.Flags().StringVar(&request.Action, "action", "", "only those that cover this `action`")
	cmd.Flags().StringVar(&request.Resource, "resource", "", "only those that cover this `resource`")
	cmd.Flags().StringVar(&request.Right, "right", "", rightUsage)
	cmd.Flags().StringVar(&request.Under, "under", "", underUsage)
	cmd.Flags().BoolVar(&request.IncludeDead, "all", false, endedUsage)
	return cmd
}

func grantTreeCommand() *cobra.Command {
	var request remitv1.ListGrantsRequest
	cmd := remote(&cobra.Command{
		Use:     "tree",
		Short:   "List grants below those that they were delegated from",
		Example: "  remit grant tree --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		return s.showGrants(ctx, &request, "No grants.", asTree)
	})
	cmd.Flags().StringVar(&request.Under, "under", "", underUsage)
	cmd.Flags().BoolVar(&request.IncludeDead, "all", false, endedUsage)
	return cmd
}

const (
	endedUsage = "also those that are revoked, expired or narrowed to nothing"
	rightUsage = "only those that give this `right`"
	underUsage = "only this `grant` and those below it"
)

const seenByYou = "\nIt looks at the grants that you may see: all of them if you administer or inspect everything."

func whoCanCommand() *cobra.Command {
	var right string
	cmd := remote(&cobra.Command{
		Use:   "who-can ACTION RESOURCE",
		Short: "Show who can act on a resource now, and through whom",
		Long: "Who-can lists the live grants that cover an action on a resource, or a part of a pattern, and then who can use each right now.\n" +
			"Policy and budgets may still say no." + seenByYou,
		Example: "  remit grant who-can payment.send account/ops --as auditor\n  remit grant who-can '*' account/ops --right execute --as auditor",
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s *session, args []string) error {
		request := &remitv1.ListGrantsRequest{Action: args[0], Resource: args[1], Right: right, Count: true}
		return s.showGrants(ctx, request, "No grant that you may see covers it.", nil)
	})
	cmd.Flags().StringVar(&right, "right", "", rightUsage)
	return cmd
}

func whatCanCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "what-can PRINCIPAL",
		Short:   "Show what a principal may do",
		Long:    "What-can lists the live grants that a principal holds, itself or through a group." + seenByYou,
		Example: "  remit grant what-can payer --as auditor",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		return s.showGrants(ctx, &remitv1.ListGrantsRequest{Principal: args[0]}, "It holds no grant that you may see.", nil)
	})
}

func grantRevokeCommand() *cobra.Command {
	var reason string
	cmd := remote(&cobra.Command{
		Use:     "revoke GRANT",
		Short:   "End a grant and all below it, for good",
		Example: "  remit grant revoke pay-invoices --reason 'agent retired' --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		response, err := s.Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: args[0], Reason: reason})
		if response.GetNotRecorded() {
			s.aside().linef("It had been revoked before, so neither this revocation nor its reason was recorded.")
		}
		if err == nil {
			s.show(response, func() { s.linef("Revoked %s and every grant below it.", args[0]) })
		}
		return err
	})
	cmd.Flags().StringVar(&reason, "reason", "", noteUsage)
	return cmd
}

// branch is a grant with what is drawn before its name.
type branch struct {
	lines string
	grant *remitv1.Grant
}

func (s *session) showGrants(ctx context.Context, request *remitv1.ListGrantsRequest, none string, arrange func([]branch) []branch) (err error) {
	var all remitv1.ListGrantsResponse
	all.Grants, _, err = collect(0, func(size int32, token string) ([]*remitv1.Grant, string, error) {
		request.PageSize = size
		request.PageToken = token
		page, err := s.Authority.ListGrants(ctx, request)
		all.Freezes = page.GetFreezes()
		all.Holders = append(all.Holders, page.GetHolders()...)
		all.Incomplete = all.GetIncomplete() || page.GetIncomplete()
		request.Count = false // the first page has counted all
		return page.GetGrants(), page.GetNextPageToken(), err
	})
	if err != nil {
		return err
	}
	s.show(&all, func() {
		branches := make([]branch, len(all.GetGrants()))
		for i, grant := range all.GetGrants() {
			branches[i].grant = grant
		}
		if arrange != nil {
			branches = arrange(branches)
		}
		list(s.printer, branches, none, grantHeader, branch.cells)
		if len(all.GetHolders()) > 0 {
			s.linef("")
			list(s.printer, all.GetHolders(), "", []string{"RIGHT", "CAN NOW", "FROZEN", "CANNOT SIGN IN", "WHO CAN"}, holderCells)
		}
		if all.GetIncomplete() {
			s.linef("There are more delegated grants than Remit counts, or lists under one grant; ask a narrower question.")
		}
		if len(all.GetFreezes()) > 0 {
			s.linef("")
			s.freezes(all.GetFreezes())
		}
	})
	return nil
}

// asTree puts each grant below its parent. One whose parent is not in the list is a root.
func asTree(flat []branch) (tree []branch) {
	listed := map[string]bool{}
	children := map[string][]*remitv1.Grant{}
	for _, b := range flat {
		listed[b.grant.GetName()] = true
		children[b.grant.GetParent()] = append(children[b.grant.GetParent()], b.grant)
	}
	var descend func(b branch, indent string)
	descend = func(b branch, indent string) {
		tree = append(tree, b)
		below := children[b.grant.GetName()]
		for i, child := range below {
			if i == len(below)-1 {
				descend(branch{indent + "└─ ", child}, indent+"   ")
			} else {
				descend(branch{indent + "├─ ", child}, indent+"│  ")
			}
		}
	}
	for _, b := range flat {
		if !listed[b.grant.GetParent()] {
			descend(b, "")
		}
	}
	return tree
}

var grantHeader = []string{"GRANT", "TO", "RIGHTS", "ACTIONS", "RESOURCES", "LIMITS", "NOW"}

func (b branch) cells() []string {
	g := b.grant
	to := g.GetTo() + optional(commas(g.GetMembers()), " (%s)")
	if b.lines == "" { // in a tree, the lines show it
		to += optional(commas(g.GetThrough()), " through %s")
	}
	return []string{b.lines + g.GetName(), to, commas(g.GetRights()), cmp.Or(commas(g.GetActions()), "-"), cmp.Or(commas(g.GetResources()), "-"), limitsText(g), standingText(g)}
}

// standingText says what keeps a grant's holders from using it. It is empty if nothing does.
func standingText(g *remitv1.Grant) string {
	var parts []string
	for _, h := range g.GetHolders() {
		switch {
		case h.GetLockedOut() != nil:
			parts = append(parts, h.GetPrincipal()+" cannot sign in ("+h.GetLockedOut().GetCode()+")")
		case len(h.GetFrozenRights()) > 0:
			parts = append(parts, h.GetPrincipal()+" is frozen for "+commas(h.GetFrozenRights()))
		case len(h.GetFrozenActions()) > 0:
			parts = append(parts, h.GetPrincipal()+" is frozen on "+commas(h.GetFrozenActions()))
		}
	}
	if g.GetGiven() != nil && g.GetDead() == nil {
		parts = append(parts, "narrowed from above")
	}
	if g.GetInexact() {
		parts = append(parts, "may cover less")
	}
	return strings.Join(parts, "; ")
}

func holderCells(r *remitv1.RightHolders) []string {
	names := commas(r.GetFirstAble())
	if int(r.GetAble()) > len(r.GetFirstAble()) {
		names += " and others"
	}
	return []string{r.GetRight(), fmt.Sprint(r.GetAble()), fmt.Sprint(r.GetFrozen()), fmt.Sprint(r.GetLockedOut()), names}
}

func limitsText(g *remitv1.Grant) string {
	amounts := optional(commas(client.FormatMaxAmounts(g)), "up to %s each")
	if g.GetNoAmounts() {
		amounts = "only with no amount"
	} else if amounts == "" && g.GetParent() != "" {
		amounts = optional(commas(g.GetUnits()), "only in %s")
	}
	limits := []string{
		g.GetDead().GetCode(),
		optional(commas(g.GetTeams()), "within %s"),
		optional(commas(g.GetPurposes()), "for %s"),
		amounts,
		joined(g.GetBudgets(), budgetText),
		optional(stamp(g.GetExpires()), "until %s"),
	}
	return strings.Join(slices.DeleteFunc(limits, func(text string) bool { return text == "" }), "; ")
}
