package connector_test

import (
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
)

func TestRatesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"100/s": 10 * time.Millisecond, " 100 / sec ": 10 * time.Millisecond, "100 per Second": 10 * time.Millisecond,
		"600/m": 100 * time.Millisecond, "60/min": time.Second, "3600/h": time.Second, "3_600/h": time.Second, "50/10s": 200 * time.Millisecond, "24/day": time.Hour,
	} {
		if rate, err := connector.ParseRate(text); err != nil || rate.Interval() != want {
			t.Errorf("%q gives calls %s apart: %v", text, rate.Interval(), err)
		}
	}
	for text, want := range map[string]string{
		"100": "such as 100/s", "1.5/s": "whole number", "1,000/h": "whole number", "5/month": "not a rate", "5/ms": "not a rate", "-1/s": "not a rate",
		"0/s": "freeze", "1/0s": "from a second", "1/2d": "to a day", "1/99999d": "to a day",
	} {
		if _, err := connector.ParseRate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
