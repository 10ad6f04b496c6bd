package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
)

// hostZones stand for whatever zone the machine is set to.
var hostZones = []string{"local", "localtime", "posixrules"}

// inNamedZone refuses the host's zone, in which two replicas, or a replica and an auditor, could disagree.
func inNamedZone(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	for _, operand := range operands {
		if err := refuseHostZone(zoneOf(operand)); err != nil {
			return nil, err
		}
	}
	return opa(operands...)
}

func refuseHostZone(zone string) error {
	if slices.Contains(hostZones, strings.ToLower(zone)) {
		return fmt.Errorf("the zone %q depends on the machine; name one, such as Europe/Paris or UTC", zone)
	}
	return nil
}

// zoneOf reads the zone of an operand of the form [ns, zone], or gives "".
func zoneOf(operand *ast.Term) string {
	moment, ok := operand.Value.(*ast.Array)
	if !ok || moment.Len() < 2 {
		return ""
	}
	zone, _ := moment.Elem(1).Value.(ast.String)
	return string(zone)
}

// abbreviating holds the layouts that OPA knows by name, and that give the zone as letters.
var abbreviating = map[string]string{"UnixDate": time.UnixDate, "RFC822": time.RFC822, "RFC850": time.RFC850, "RFC1123": time.RFC1123}

// parsingTime refuses a time whose zone is only an abbreviation. Go reads EST by the host's own zone if
// that has one, and otherwise as UTC. And CST is a zone of China, of Cuba and of the United States.
func parsingTime(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	name, _ := operands[0].Value.(ast.String)
	text, _ := operands[1].Value.(ast.String)
	layout := cmp.Or(abbreviating[string(name)], string(name))
	hasOffset := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	if parsed, err := time.ParseInLocation(layout, string(text), time.UTC); err == nil && !hasOffset {
		if zone, _ := parsed.Zone(); zone != "UTC" && zone != "GMT" {
			return nil, fmt.Errorf("the zone %q is ambiguous; a time needs UTC, GMT or an offset such as -0500", zone)
		}
	}
	return opa(operands...)
}
