package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var totalsColumns = []string{"month", "agent", "action"}

// totals adds up the intents that a listing would show.
type totals struct {
	*answer
	by []string
}

// totalKey is what one total is of. Amounts of different units, or of different decimals, are never added.
type totalKey struct {
	Month  string `json:"month,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Action string `json:"action,omitempty"`
	Unit   string `json:"unit,omitempty"`
	State  string `json:"state"`

	decimals string
}

type total struct {
	totalKey
	Intents       int64    `json:"intents"`
	Amount        *big.Int `json:"amount,omitempty"`
	Decimals      *int32   `json:"decimals,omitempty"`
	AmountDecimal string   `json:"amount_decimal,omitempty"`
	Caveat        string   `json:"caveat,omitempty"`

	unsure bool
}

func (v *verifying) addUp() (question, error) {
	for _, column := range v.by {
		if !slices.Contains(totalsColumns, column) && column != "unit" {
			return nil, usagef("--by: %q is not one of %s", column, commas(totalsColumns))
		}
	}
	if v.states == nil {
		for _, name := range remitv1.State_name {
			if state := remitv1.State(remitv1.State_value[name]); intent.State(stateName(state)).Holds() {
				v.states = append(v.states, state)
			}
		}
	}
	rows, err := newAnswer(&v.filters)
	return &totals{rows, v.by}, err
}

func (t *totals) keyOf(row answerRow) totalKey {
	key := totalKey{Unit: row.Unit, State: row.State}
	if row.Decimals != nil {
		key.decimals = strconv.Itoa(int(*row.Decimals))
	}
	if slices.Contains(t.by, "month") {
		key.Month = row.ProposedAt.UTC().Format("2006-01")
	}
	if slices.Contains(t.by, "agent") {
		key.Agent = authority.Root(t.last.Canonical(row.Proposer))
	}
	if slices.Contains(t.by, "action") {
		key.Action = row.Action
	}
	return key
}

func (t *totals) print(out *sheet, f audit.Findings, caveats []string) (string, error) {
	sums := map[totalKey]*total{}
	var count int64
	err := t.each(f, nil, func(row answerRow) error {
		key := t.keyOf(row)
		if sums[key] == nil {
			sums[key] = &total{totalKey: key, Decimals: row.Decimals}
		}
		sums[key].add(row)
		count++
		return nil
	})
	if err != nil {
		return "", err
	}
	out.header(strings.Fields("month agent action unit state intents amount amount_decimal caveat")...)
	for _, sum := range slices.SortedFunc(maps.Values(sums), func(a, b *total) int { return slices.Compare(a.names(), b.names()) }) {
		sum.print(out, caveats)
	}
	return fmt.Sprintf("Added up %d of %s%s", count, counted(f.Intents, "intent"), t.misspelt()), out.end()
}

func (k totalKey) names() []string {
	return []string{k.Month, k.Agent, k.Action, k.Unit, k.State, k.decimals}
}

func (t *total) add(row answerRow) {
	t.Intents++
	t.unsure = t.unsure || strings.Contains(row.Caveat, unsureCaveat)
	if row.Amount != nil {
		t.Amount = cmp.Or(t.Amount, new(big.Int))
		t.Amount.Add(t.Amount, big.NewInt(*row.Amount))
	}
}

func (t *total) print(out *sheet, caveats []string) {
	amount := ""
	if t.Amount != nil {
		amount = t.Amount.String()
	}
	if t.Amount != nil && t.Amount.IsInt64() {
		t.AmountDecimal = client.DecimalAmount(new(t.Amount.Int64()), t.Unit, t.Decimals)
	}
	if t.unsure {
		caveats = append(slices.Clip(caveats), "their stories may go on")
	}
	t.Caveat = commas(caveats)
	out.row(t, t.Month, t.Agent, t.Action, t.Unit, t.State, strconv.FormatInt(t.Intents, 10), amount, t.AmountDecimal, t.Caveat)
}
