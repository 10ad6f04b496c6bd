package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Traces sets tracing up for the process as OpenTelemetry's variables say. It is nil if they ask for none.
//
// Go's SDK reads most of the variables itself, but not those that choose its parts, and it passes over
// a value that it does not know. So this chooses the parts, and refuses such a value.
func Traces(ctx context.Context, version string, log *slog.Logger) (*sdktrace.TracerProvider, error) {
	if strings.EqualFold(setting("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	for _, name := range []string{"OTEL_CONFIG_FILE", "OTEL_EXPERIMENTAL_CONFIG_FILE"} {
		if setting(name) != "" {
			return nil, fmt.Errorf("%s is not supported; unset it, and use the other OTEL_* variables", name)
		}
	}
	warnOfOtherSignals(log)
	names, err := exporterNames()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	if err := checkSampler(); err != nil {
		return nil, err
	}
	if err := choosePropagator(); err != nil {
		return nil, err
	}
	// By default these write plain text among the lines of JSON.
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing met an error", "error", err) }))

	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "remit"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write key=value,key=value", err)
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(service)}
	for _, name := range names {
		exporter, err := newExporter(ctx, name)
		if err != nil {
			return nil, err
		}
		options = append(options, sdktrace.WithBatcher(exporter))
	}
	return sdktrace.NewTracerProvider(options...), nil
}

// setting reads a variable. OpenTelemetry takes an empty one for one that is not set.
func setting(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// choices reads a list of names, each once and in lower case, and refuses any that is not supported.
func choices(variable string, supported ...string) ([]string, error) {
	var chosen []string
	for name := range strings.SplitSeq(strings.ToLower(setting(variable)), ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "" || slices.Contains(chosen, name):
		case slices.Contains(supported, name):
			chosen = append(chosen, name)
		default:
			return nil, fmt.Errorf("%s: %q is not supported; use %s", variable, name, strings.Join(supported, ", "))
		}
	}
	return chosen, nil
}

// choice is choices for a variable that takes one name, or none.
func choice(variable string, supported ...string) (string, error) {
	chosen, err := choices(variable, supported...)
	if len(chosen) > 1 {
		return "", fmt.Errorf("%s takes only one of %s", variable, strings.Join(supported, ", "))
	}
	return cmp.Or(chosen...), err
}

// warnOfOtherSignals does not refuse, since a cluster often gives these variables to every program in it.
func warnOfOtherSignals(log *slog.Logger) {
	for variable, instead := range map[string]string{
		"OTEL_METRICS_EXPORTER": "scrape --metrics-addr",
		"OTEL_LOGS_EXPORTER":    "collect standard error",
	} {
		if _, err := choices(variable, "none"); err != nil {
			log.Warn(variable + " has no effect, since only traces are exported; " + instead + " instead")
		}
	}
}

func checkSampler() error {
	sampler, err := choice("OTEL_TRACES_SAMPLER",
		"always_on", "always_off", "traceidratio", "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio")
	argument := setting("OTEL_TRACES_SAMPLER_ARG")
	if err != nil || argument == "" || !strings.HasSuffix(sampler, "traceidratio") {
		return err
	}
	ratio, err := strconv.ParseFloat(argument, 64)
	if valid := err == nil && ratio >= 0 && ratio <= 1; !valid {
		return fmt.Errorf("OTEL_TRACES_SAMPLER_ARG: %q is not a number from 0 to 1", argument)
	}
	return nil
}
