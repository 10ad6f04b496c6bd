package cli

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

// receiver serves OTLP over HTTP and gRPC, and writes down in words what it is sent.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	heard testbed.Log
	// urls replaces HTTP and GRPC in a variable.
	urls *strings.Replacer
}

func newReceiver(sh *shell) *receiver {
	r := &receiver{}
	overHTTP := httptest.NewServer(r)
	sh.t.Cleanup(overHTTP.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sh.must(err)
	overGRPC := grpc.NewServer()
	collector.RegisterTraceServiceServer(overGRPC, r)
	go func() { _ = overGRPC.Serve(listener) }()
	sh.t.Cleanup(overGRPC.Stop)
	r.urls = strings.NewReplacer("=HTTP", "="+overHTTP.URL, "=GRPC", "=http://"+listener.Addr().String())
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	format := request.Header.Get("Content-Type")
	fmt.Fprintln(&r.heard, request.URL.Path, format, "team:", request.Header.Get("Team"))
	var export collector.ExportTraceServiceRequest
	if format == "application/json" {
		fmt.Fprintln(&r.heard, string(body))
	} else if proto.Unmarshal(body, &export) == nil {
		r.note(&export)
	}
	w.Header().Set("Content-Type", format)
}

func (r *receiver) Export(ctx context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	fmt.Fprintln(&r.heard, "grpc team:", metadata.ValueFromIncomingContext(ctx, "team"))
	r.note(export)
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *receiver) note(export *collector.ExportTraceServiceRequest) {
	for _, spans := range export.GetResourceSpans() {
		for _, attribute := range spans.GetResource().GetAttributes() {
			fmt.Fprintf(&r.heard, "%s=%s\n", attribute.GetKey(), attribute.GetValue().GetStringValue())
		}
		for _, scope := range spans.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				fmt.Fprintln(&r.heard, "span", span.GetName(), hex.EncodeToString(span.GetTraceId()))
			}
		}
	}
}

func (r *receiver) variables(line string) []string {
	return strings.Fields(r.urls.Replace(strings.ReplaceAll(line, "OTLP_", "OTEL_EXPORTER_OTLP_")))
}

var (
	w3cTrace = strings.Repeat("a", 32)
	b3Trace  = strings.Repeat("b", 32)
)

// payInATrace pays through a replica with these variables. It gives what the receiver, the bank and
// the replica's own output then hold.
func payInATrace(t *testing.T, variables string) (received, atTheBank, output string) {
	sh := production(t)
	r := newReceiver(sh)
	var headers testbed.Log
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_ = request.Header.Write(&headers)
		sh.bank.ServeHTTP(w, request)
	}))
	defer front.Close()
	token := strings.TrimSpace(sh.run(exitOK, "bootstrap bundle --principal payer").stdout.String())
	replica := sh.with("BANK_URL="+front.URL).with(r.variables(variables)...).start("serve --allow-env BANK_*").says(`"msg":"serving"`, `"version"`)
	records := replica.logs()
	const payment = `{"wait": "60s", "proposal": {"action": "payment.send", "idempotency_key": "a", "params": {"invoice": "a", "from": "ops", "to": "acme", "cents": 1}}}`
	request, err := http.NewRequest(http.MethodPost, fmt.Sprintf("http://%s/remit.v1.IntentService/Execute", records[len(records)-1]["http"]), strings.NewReader(payment))
	sh.must(err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Baggage": {"pay=more"},
		"Traceparent": {"00-" + w3cTrace + "-b7ad6b7169203331-01"}, "B3": {b3Trace + "-b7ad6b7169203331-1"},
	}
	response, err := http.DefaultClient.Do(request)
	sh.must(err)
	response.Body.Close()
	sh.paid(1)
	replica.terminate().exits(exitOK).logs()
	return r.heard.String(), headers.String(), replica.output()
}

func TestOpenTelemetrysVariablesApply(t *testing.T) {
	// With no words for the receiver, it must get nothing.
	for variables, want := range map[string]struct{ received, atTheBank, notAtTheBank, output []string }{
		"OTLP_ENDPOINT=HTTP OTLP_HEADERS=team=pay OTEL_PROPAGATORS=tracecontext,baggage OTEL_METRICS_EXPORTER=otlp": {
			received:  []string{"/v1/traces application/x-protobuf team: pay", "service.name=remit", "span attempt " + w3cTrace},
			atTheBank: []string{"Traceparent: 00-" + w3cTrace}, notAtTheBank: []string{"Baggage", "B3"},
			output: []string{"OTEL_METRICS_EXPORTER has no effect"},
		},
		"OTLP_ENDPOINT=GRPC OTLP_PROTOCOL=grpc OTLP_HEADERS=team=pay OTEL_SERVICE_NAME=kernel OTEL_RESOURCE_ATTRIBUTES=service.name=other,zone=b": {
			received: []string{"grpc team: [pay]", "service.name=kernel", "zone=b", "span policy"},
		},
		"OTLP_ENDPOINT=GRPC OTLP_PROTOCOL=grpc OTLP_TRACES_ENDPOINT=HTTP/mine OTLP_TRACES_PROTOCOL=Http/JSON": {
			received: []string{"/mine application/json", `"attempt"`},
		},
		"OTLP_ENDPOINT=HTTP OTEL_PROPAGATORS=b3multi": {
			received: []string{"span attempt " + b3Trace}, atTheBank: []string{"X-B3-Traceid: " + b3Trace}, notAtTheBank: []string{"Traceparent"},
		},
		"OTLP_ENDPOINT=HTTP OTEL_PROPAGATORS=none":          {received: []string{"span attempt"}, notAtTheBank: []string{"Traceparent", "B3"}},
		"OTLP_ENDPOINT=HTTP OTEL_SDK_DISABLED=True":         {},
		"OTLP_ENDPOINT=HTTP OTEL_TRACES_EXPORTER=none":      {},
		"OTLP_ENDPOINT=HTTP OTEL_TRACES_SAMPLER=always_off": {},
		"OTLP_ENDPOINT=HTTP OTEL_TRACES_EXPORTER=console":   {output: []string{`"Name":"attempt"`}},
	} {
		t.Run(variables, func(t *testing.T) {
			received, atTheBank, output := payInATrace(t, variables)
			holds := func(text string, words []string, wanted bool) {
				for _, word := range words {
					if strings.Contains(text, word) != wanted {
						t.Errorf("%q should be there: %t\n%.2000s", word, wanted, text)
					}
				}
			}
			holds(received, want.received, true)
			holds(atTheBank, want.atTheBank, true)
			holds(atTheBank, want.notAtTheBank, false)
			holds(output, want.output, true)
			if want.received == nil && received != "" {
				t.Errorf("the receiver got %.2000s", received)
			}
		})
	}
}

func TestUnsupportedTraceSettingsStopTheStart(t *testing.T) {
	sh := production(t)
	r := newReceiver(sh)
	for _, variables := range []string{
		"OTEL_TRACES_EXPORTER=zipkin", "OTLP_PROTOCOL=thrift", "OTEL_PROPAGATORS=tracecontext,xray", "OTEL_TRACES_SAMPLER=jaeger_remote",
		"OTEL_TRACES_SAMPLER_ARG=10% OTEL_TRACES_SAMPLER=traceidratio", "OTLP_TRACES_ENDPOINT=no-scheme", "OTLP_CERTIFICATE=missing.pem",
		"OTLP_CLIENT_KEY=remit.key", "OTLP_COMPRESSION=zstd", "OTEL_RESOURCE_ATTRIBUTES=zone", "OTEL_CONFIG_FILE=otel.yaml",
	} {
		name, _, _ := strings.Cut(variables, "=")
		sh.with(r.variables("OTLP_ENDPOINT=HTTP "+variables)...).run(exitUsage, "serve").says(name)
	}
}

func TestDevSendsTracesToo(t *testing.T) {
	sh := newShell(t).withBank()
	r := newReceiver(sh)
	dev := sh.with(r.variables("OTLP_ENDPOINT=HTTP")...).dev("bundle", "--database-url", pgtest.URL(t))
	sh.run(exitOK, "execute "+pay("a", "100"))
	dev.terminate().exits(exitOK)
	if heard := r.heard.String(); !strings.Contains(heard, "span attempt") {
		t.Errorf("the receiver got %q", heard)
	}
}
