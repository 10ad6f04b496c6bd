package textsearch

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatPeopleTypeFindsWhatWasWritten(t *testing.T) {
	for written, typed := range map[string]string{
		"Müller GmbH": "MULL", "Straße 5": "STRASSE", "ΟΔΟΣ": "οδός", "O’Brien": "o'b", "ＡＣＭＥ": "acme", "Işık": "ISIK", "株式会社山田": "山田", "김민준": "민준",
	} {
		text := Words(written)
		query := Words(typed)
		lacks := func(gram int16) bool { return !slices.Contains(Grams(text), gram) }
		if !strings.Contains(strings.Join(text, " "), query[0]) || Grams(query) == nil || slices.ContainsFunc(Grams(query), lacks) {
			t.Errorf("%q does not find %q", query, text)
		}
	}
}

func TestStoredGramsKeepTheirValues(t *testing.T) {
	if got := Grams(Words("Acme")); !slices.Equal(got, []int16{11309, 26051}) {
		t.Errorf("the grams are %v", got)
	}
}
