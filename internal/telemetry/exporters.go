package telemetry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// otlpVariable names the variable that holds one of OTLP's settings: the one for traces, if that is set.
func otlpVariable(name string) string {
	if forTraces := "OTEL_EXPORTER_OTLP_TRACES_" + name; setting(forTraces) != "" {
		return forTraces
	}
	return "OTEL_EXPORTER_OTLP_" + name
}

// exporterNames departs from the specification in one way: with no variable set, nothing is sent anywhere.
func exporterNames() ([]string, error) {
	names, err := choices("OTEL_TRACES_EXPORTER", "otlp", "console", "none")
	switch {
	case err != nil || slices.Contains(names, "none"):
		return nil, err
	case names == nil && setting(otlpVariable("ENDPOINT")) != "":
		return []string{"otlp"}, nil
	}
	return names, nil
}

func newExporter(ctx context.Context, name string) (sdktrace.SpanExporter, error) {
	if name == "console" {
		return stdouttrace.New()
	}
	protocol, err := choice(otlpVariable("PROTOCOL"), "http/protobuf", "http/json", "grpc")
	if err != nil {
		return nil, err
	}
	if err := checkConnection(); err != nil {
		return nil, err
	}
	// The specification's default endpoints have no TLS, and the library's have.
	local := setting(otlpVariable("ENDPOINT")) == ""
	if protocol == "grpc" {
		var options []otlptracegrpc.Option
		if local {
			options = append(options, otlptracegrpc.WithInsecure())
		}
		return otlptracegrpc.New(ctx, options...)
	}
	options := []otlptracehttp.Option{otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf)}
	if protocol == "http/json" {
		options = append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
	}
	if local {
		options = append(options, otlptracehttp.WithInsecure())
	}
	return otlptracehttp.New(ctx, options...)
}

// checkConnection refuses the settings in whose place the library would silently use its defaults.
func checkConnection() error {
	if variable := otlpVariable("ENDPOINT"); setting(variable) != "" {
		endpoint, err := url.Parse(setting(variable))
		if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
			// It is not quoted, since it may hold a password.
			return fmt.Errorf("%s must be a URL that begins with http:// or https://", variable)
		}
	}
	if _, err := choice(otlpVariable("COMPRESSION"), "gzip", "none"); err != nil {
		return err
	}
	if variable := otlpVariable("CERTIFICATE"); setting(variable) != "" {
		certificates, err := os.ReadFile(setting(variable))
		if err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(certificates) {
			return fmt.Errorf("%s: the file holds no certificate in PEM", variable)
		}
	}
	certificate := otlpVariable("CLIENT_CERTIFICATE")
	key := otlpVariable("CLIENT_KEY")
	if setting(certificate) != "" || setting(key) != "" {
		if _, err := tls.LoadX509KeyPair(setting(certificate), setting(key)); err != nil {
			return fmt.Errorf("%s and %s: %w", certificate, key, err)
		}
	}
	return nil
}
