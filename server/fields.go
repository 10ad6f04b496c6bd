package server

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/refusal"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// paged is a request for one page.
type paged interface {
	GetPageSize() int32
	GetPageToken() string
}

// readPage gives a request's page size, and the cursor that pageToken wrapped.
func readPage[Cursor any](req paged) (size int, after Cursor, err error) {
	size = min(int(req.GetPageSize()), maxPageSize)
	switch {
	case size < 0:
		return 0, after, refusal.InvalidField("page_size", "it is negative")
	case size == 0:
		size = defaultPageSize
	}
	if req.GetPageToken() == "" {
		return size, after, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil || json.Unmarshal(raw, &after) != nil {
		return 0, after, refusal.InvalidField("page_token", "it is not one that this method returned")
	}
	return size, after, nil
}

// pageToken wraps a cursor. The zero cursor, after the last page, gives none.
func pageToken[Cursor comparable](after Cursor) string {
	var end Cursor
	if after == end {
		return ""
	}
	raw, _ := json.Marshal(after) // cursors hold strings, numbers and times
	return base64.RawURLEncoding.EncodeToString(raw)
}

// cutPage takes a page from a list that has an item too many if more follow.
func cutPage[Item any](list []Item, size int, key func(Item) string) ([]Item, string) {
	if len(list) <= size {
		return list, ""
	}
	return list[:size], pageToken(key(list[size-1]))
}

// maxSpan keeps a sum of times far from overflow.
const maxSpan = 100 * 365 * 24 * time.Hour

// readSpan reads an optional duration that must be positive. It gives zero if there is none.
func readSpan(field string, d *durationpb.Duration) (time.Duration, error) {
	if d != nil && (!d.IsValid() || d.AsDuration() <= 0 || d.AsDuration() > maxSpan) {
		return 0, refusal.InvalidField(field, "it must be more than zero and at most 100 years")
	}
	return d.AsDuration(), nil
}

// readTime reads an optional time. It gives zero if there is none.
func readTime(field string, t *timestamppb.Timestamp) (time.Time, error) {
	switch {
	case t == nil:
		return time.Time{}, nil
	case !t.IsValid():
		return time.Time{}, refusal.InvalidField(field, "it is not a valid time")
	}
	return t.AsTime(), nil
}

func timeProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
