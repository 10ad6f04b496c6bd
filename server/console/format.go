package console

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/durations"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var functions = template.FuncMap{
	"number": number, "instant": instant, "words": words, "short": short, "fields": fields, "picture": picture,
	"state": stateName, "tone": tone, "runState": runStateName, "period": period, "join": strings.Join, "runOf": run.ID,
	"object": structpb.NewStructValue, "splitAfter": strings.SplitAfter, "amount": client.FormatAmount, "maxAmounts": client.FormatMaxAmounts,
	"sentence": sentence, "duration": durationText, "glance": glance, "heading": heading, "cutShort": cutShort,
	"releases": releases, "expiryOf": expiryOf, "fallbackFrom": fallbackFrom, "isPast": isPast,
	"revokePath": revokePath, "diffLines": diffLines, "indented": indented, "heldTotal": heldTotal,
	"batchState": batchStateName, "isSequence": isSequence, "place": place, "members": members, "count": count, "totals": totals,
	"actionCounts": actionCounts, "taskPath": taskPath, "bodyPath": bodyPath, "summaryLines": summaryLines, "unsent": unsent,
	"limits": limitsText, "cancellable": cancellable,
	"utc": func(t *timestamppb.Timestamp) string { return t.AsTime().Format("2 Jan 2006, 15:04:05 UTC") },
}

// number groups digits by a space, which no locale reads as a decimal mark.
func number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + " " + digits[i:]
	}
	return digits
}

func instant(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

// words turns one of Remit's own codes into the start of a sentence.
func words(code string) string {
	text := strings.ReplaceAll(strings.ToLower(code), "_", " ")
	return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):]
}

// sentence makes one of Remit's messages stand alone. One that begins with a name is left in its case.
func sentence(message string) string {
	first, _, _ := strings.Cut(message, " ")
	if slices.Contains(sentenceStarts, first) {
		message = words(first) + message[len(first):]
	}
	return strings.TrimSuffix(message, ".") + "."
}

var sentenceStarts = strings.Fields("a an another at attempt digest either grant intent it its member no nobody none nothing only say that the there this you your")

func durationText(d *durationpb.Duration) string { return durations.Format(d.AsDuration()) }

// short cuts a digest or an id.
func short(id string) string { return id[:min(len(id), 12)] }

func stateName(s remitv1.State) string { return strings.TrimPrefix(s.String(), "STATE_") }

func runStateName(s remitv1.RunState) string { return strings.TrimPrefix(s.String(), "RUN_STATE_") }

// tone is the colour of a state of an intent, a batch, a run or a task.
func tone(state string) string {
	switch strings.ToUpper(state) {
	case "SUCCEEDED", "DONE":
		return "good"
	case "FAILED", "DENIED", "REJECTED", "HALTED", "TIMED_OUT", "BLOCKED":
		return "bad"
	case "AWAITING_APPROVAL", "UNKNOWN", "ESCALATED", "UNDOING", "PARTIAL":
		return "warn"
	case "APPROVED", "EXECUTING", "PROCESSING", "OPEN", "READY", "RUNNING":
		return "busy"
	}
	return "quiet"
}

// field is one member of an object. Its value is JSON, so that "1" and 1 differ and a string shows its ends.
type field struct{ Name, Value string }

func fields(v *structpb.Value) []field {
	members := v.GetStructValue().GetFields()
	if v.GetStructValue() == nil && v.AsInterface() != nil {
		return []field{{"value", jsonText(v)}}
	}
	var list []field
	for _, name := range slices.Sorted(maps.Keys(members)) {
		list = append(list, field{name, jsonText(members[name])})
	}
	return list
}

func jsonText(v *structpb.Value) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(v.AsInterface()) // a Value holds only what JSON can
	return strings.TrimSuffix(text.String(), "\n")
}

func picture(svg string) template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg)))
}

// period words a budget's window.
func period(b *remitv1.Budget) string {
	switch {
	case b.GetRolling() != nil:
		return "in any " + durationText(b.GetRolling())
	case b.GetPer() == "total":
		return "in total"
	case b.GetZone() != "":
		return fmt.Sprintf("per %s (%s)", b.GetPer(), b.GetZone())
	}
	return "per " + b.GetPer()
}
