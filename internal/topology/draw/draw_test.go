package draw

import (
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology"
)

func example(t *testing.T, name, topologyName string) *topology.Plan {
	t.Helper()
	files, err := bundle.Read("../../../examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	b, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return b.Topologies[topologyName].Plan
}

func render(t *testing.T, plan *topology.Plan, format string) string {
	t.Helper()
	picture, err := Render(plan, format)
	if err != nil || strings.Contains(picture, "%!") || strings.Contains(picture, "NaN") {
		t.Fatalf("%v\n%s", err, picture)
	}
	return picture
}

func TestThreePanelsWithDormantEdgesDashed(t *testing.T) {
	plan := example(t, "reimbursement", "reimbursement")
	// Five dependencies and four edges are dormant.
	for format, marks := range map[string][2]string{
		"mermaid": {"subgraph ", "-.->"}, "dot": {"subgraph cluster_", "style=dashed"}, "svg": {"<g id=", `stroke-width="1.3" stroke-dasharray`},
	} {
		picture := render(t, plan, format)
		if panels, dashed := strings.Count(picture, marks[0]), strings.Count(picture, marks[1]); panels != 3 || dashed != 9 {
			t.Errorf("%s has %d panels and %d dashed arrows", format, panels, dashed)
		}
	}
}

func TestNothingOverlaps(t *testing.T) {
	for name, topologyName := range map[string]string{"reimbursement": "reimbursement", "market": "market", "support-credit": "support"} {
		plan := example(t, name, topologyName)
		for _, p := range []*panel{tasks(plan), communication(plan), rights(plan)} {
			l, _ := place(p)
			spots := append(l.boxes, l.labels...)
			for i, a := range spots {
				for _, b := range spots[:i] {
					if math.Abs(a.x-b.x) < (a.width+b.width)/2 && math.Abs(a.y-b.y) < (a.height+b.height)/2 {
						t.Errorf("%s, %s: %+v overlaps %+v", name, p.id, *a, *b)
					}
				}
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const hostile = "\"]; <script>&\x1b\n"
	plan := topology.CompileSketch(topology.Sketch{
		TaskID: hostile, Dependencies: []topology.SketchDependency{{From: "a", To: "end"}},
		Authority: []topology.SketchRight{{Subject: hostile, Action: hostile, Limit: hostile}},
	})
	for format, unescaped := range map[string]string{"mermaid": "<script>", "dot": `""]; <`, "svg": "<script>"} {
		if picture := render(t, plan, format); strings.Contains(picture, unescaped) || strings.Contains(picture, "\x1b") {
			t.Errorf("%s:\n%s", format, picture)
		}
	}
	if err := xml.Unmarshal([]byte(render(t, plan, "svg")), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestAHugeSVGIsRefused(t *testing.T) {
	var sketch topology.Sketch
	for i := range 300 {
		sketch.Dependencies = append(sketch.Dependencies,
			topology.SketchDependency{From: fmt.Sprint(i), To: fmt.Sprint(i + 1)}, topology.SketchDependency{From: fmt.Sprint(i), To: "end"})
	}
	if _, err := Render(topology.CompileSketch(sketch), "svg"); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}
