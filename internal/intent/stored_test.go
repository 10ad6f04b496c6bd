package intent_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// fill gives every field a value, so that one which is not stored shows.
func fill(v reflect.Value, text string) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)))
		return
	case json.RawMessage:
		v.SetBytes([]byte(`{"a":[1]}`))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, text)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(text), value)
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}

func TestEveryFieldOfProgressIsStored(t *testing.T) {
	t.Parallel()
	var want intent.Progress
	fill(reflect.ValueOf(&want).Elem(), "not UTF-8 \xff")
	want.Digest, want.Bundle, want.LastReceiptHash = receipts.Hash([]byte("a")), "", receipts.Hash([]byte("b"))
	// Only a decision needs these two.
	want.Charges[0].From, want.Charges[0].Limit = time.Time{}, 0
	other := want.Proposer
	other.Token = "another"
	for _, want.Executor = range []*authority.Actor{nil, &want.Proposer, &other} {
		var got intent.Progress
		encoded, err := want.Encode()
		if err == nil {
			err = got.Decode(encoded)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestReceiptsAreWrittenAndReadAsTheStandardLibraryWould(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"plain", "\"\\/<&>\n\x00\x7f é\u2028😀", "\xff"} {
		var r, got receipts.Receipt
		fill(reflect.ValueOf(&r).Elem(), text)
		r.Version = receipts.Version
		body, err := intent.EncodeReceipt(&r)
		if want, _ := json.Marshal(&r); err != nil || string(body) != string(want) {
			t.Errorf("%v: got\n%s, want\n%s", err, body, want)
		}
		want, _ := receipts.Parse(body)
		if err := intent.ParseReceipt(body, &got); err != nil || !cmp.Equal(want, got) {
			t.Error(err, cmp.Diff(want, got))
		}
	}
}
