package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/open-policy-agent/opa/v1/rego"
)

// caller makes the call for the systems that run in this process, over connections that it keeps.
type caller struct {
	url    string
	client *http.Client
}

func newCaller(r *rig) caller {
	return caller{url: r.target.URL, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}}
}

func (c caller) call(ctx context.Context, p payment) (string, error) {
	body, err := json.Marshal(struct {
		Reference string `json:"reference"`
		To        string `json:"to"`
		Cents     int64  `json:"cents"`
	}{p.Invoice, p.To, p.Cents})
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/accounts/"+p.From+"/payments", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer the-bank-token"}, "Idempotency-Key": {p.Invoice}}
	resp, err := c.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the target answered %s", resp.Status)
	}
	return string(reply), err
}

// guard is the bundle's own policy in embedded OPA, prepared once.
type guard struct{ query rego.PreparedEvalQuery }

func newGuard(ctx context.Context) (guard, error) {
	source, err := os.ReadFile(filepath.Join(bundleDir, "payments.rego"))
	if err != nil {
		return guard{}, err
	}
	query, err := rego.New(
		rego.Module("payments.rego", string(source)),
		rego.Query(`data.payments.allow; count(data.payments.deny) == 0; count(data.payments.approvals) == 0`),
	).PrepareForEval(ctx)
	return guard{query}, err
}

func (g guard) check(ctx context.Context, p payment) error {
	params := map[string]any{"invoice": p.Invoice, "from": p.From, "to": p.To, "cents": p.Cents}
	results, err := g.query.Eval(ctx, rego.EvalInput(map[string]any{"params": params}))
	if err == nil && len(results) == 0 {
		return errors.New("the policy does not allow it")
	}
	return err
}
