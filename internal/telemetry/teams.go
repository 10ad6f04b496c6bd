package telemetry

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

const teamLabel = "team"

// ownedLabels hold a name from the bundle, which says whose a series is.
var ownedLabels = []string{"action", "target", "grant"}

// byTeam gives each series of a team the label team, at the scrape, so that counting pays nothing for it.
// The root's series have no such label, which to Prometheus is the same as an empty one.
type byTeam struct {
	registry *prometheus.Registry
	teamOf   func(name string) string
}

func (g byTeam) Gather() ([]*dto.MetricFamily, error) {
	families, err := g.registry.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			series.Label = g.label(series.GetLabel())
		}
	}
	return families, err
}

// label returns a new list, because the given one belongs to the live metric.
func (g byTeam) label(given []*dto.LabelPair) (labels []*dto.LabelPair) {
	team := ""
	for _, pair := range given {
		if pair.GetName() == teamLabel {
			team = pair.GetValue()
			continue
		}
		if slices.Contains(ownedLabels, pair.GetName()) {
			team = g.teamOf(pair.GetValue())
		}
		labels = append(labels, pair)
	}
	if team != "" {
		labels = append(labels, &dto.LabelPair{Name: new(teamLabel), Value: &team})
		slices.SortFunc(labels, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
	return labels
}
