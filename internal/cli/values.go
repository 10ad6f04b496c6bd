package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/zones"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// span is a flag for a length of time, in Go's form or in days.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	length, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		length = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || length <= 0 {
		return errors.New("write a length above zero with its unit, such as 90s, 15m, 12h or 30d")
	}
	*s = span(length)
	return nil
}

// proto is nil if the flag was not given.
func (s span) proto() *durationpb.Duration {
	if s == 0 {
		return nil
	}
	return durationpb.New(time.Duration(s))
}

// moment is a flag for a time: RFC 3339, a day in UTC, or how long ago.
type moment struct {
	at    *timestamppb.Timestamp
	isDay bool
}

func (m *moment) Type() string   { return "time" }
func (m *moment) String() string { return stamp(m.at) }

func (m *moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			*m = moment{at: timestamppb.New(at), isDay: layout == time.DateOnly}
			return nil
		}
	}
	var ago span
	if ago.Set(text) != nil {
		return errors.New("write a time such as 2030-01-31T09:00:00Z, a day in UTC such as 2030-01-31, or how long ago, such as 2h")
	}
	*m = moment{at: timestamppb.New(time.Now().Add(-time.Duration(ago)))}
	return nil
}

// placeIn makes a day begin in a zone.
func (m *moment) placeIn(zone *time.Location) {
	if m.isDay {
		*m = moment{at: timestamppb.New(zones.StartOf(m.at.AsTime(), zone))}
	}
}

// states is a flag for a list of states, in any case.
type states []remitv1.State

func (s *states) Type() string   { return "states" }
func (s *states) String() string { return joined(*s, stateName) }

func (s *states) Set(text string) error {
	words := stateWords()
	for name := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(text, "_", "-")), ",") {
		i := slices.Index(words, strings.TrimPrefix(strings.TrimSpace(name), "state-"))
		if i < 0 {
			return fmt.Errorf("no such state; use %s", commas(words))
		}
		*s = append(*s, remitv1.State(i+1))
	}
	return nil
}

// stateWords lists the states as people type them, in the order of their numbers.
func stateWords() (words []string) {
	for state := remitv1.State(1); int(state) < len(remitv1.State_name); state++ {
		words = append(words, strings.ToLower(strings.ReplaceAll(stateName(state), "_", "-")))
	}
	return words
}
