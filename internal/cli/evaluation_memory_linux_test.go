//go:build slow

package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

func TestAReplicaSurvivesManyParamsThatRegoMultiplies(t *testing.T) {
	sh := newShell(t).withBank(testbed.Replace(`deny contains "payee is blocked" if input.params.to == "blocked"`, `
deny contains "at once" if { input.amount == 1; replace(input.params.to, "a", input.params.to) == "" }
deny contains $"{n}{input.params.to}" if { input.amount == 2; some n in numbers.range(1, 5000) }
deny contains "just fits" if { input.amount == 3; replace(input.params.to, "a", substring(input.params.to, 0, 450)) == "" }
`)).withDatabase()
	token := strings.TrimSpace(sh.run(exitOK, "bootstrap bundle --principal payer").stdout.String())
	_, replica := sh.serve("--allow-env BANK_*")
	address := fmt.Sprintf("http://%s/remit.v1.IntentService/Propose", replica.logs()[0]["http"])

	var mu sync.Mutex
	answers := map[string]int{}
	var all sync.WaitGroup
	for i := range 600 {
		cents := 1 + i%3
		body := fmt.Sprintf(`{"proposal": {"action": "payment.send", "idempotency_key": "%d", "params": {"invoice": "%[1]d", "from": "ops", "cents": %d, "to": %q}}}`,
			i, cents, strings.Repeat("a", 60_000))
		request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
		sh.must(err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		all.Go(func() {
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			answer, _ := io.ReadAll(response.Body)
			approved := cents == 3 && strings.Contains(string(answer), "STATE_APPROVED")
			if !approved && response.StatusCode != http.StatusTooManyRequests {
				t.Errorf("%d cents: %s %.300s", cents, response.Status, answer)
			}
			mu.Lock()
			defer mu.Unlock()
			answers[fmt.Sprint(cents, " cents: ", response.Status)]++
		})
	}
	all.Wait()
	replica.terminate().exits(exitOK)
	peak := replica.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	t.Logf("%d MiB; %v", peak, answers)
	if peak > 700 {
		t.Errorf("the replica took %d MiB", peak)
	}
}
