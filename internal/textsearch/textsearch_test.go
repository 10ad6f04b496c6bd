package textsearch

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatPeopleTypeFindsWhatWasWritten(t *testing.T) {
	for written, typed := range map[string]string{
		"Müller GmbH": "MULL", "Straße 5": "STRASSE", "ΟΔΟΣ": "οδός", "O’Brien": "o'b", "ＡＣＭＥ": "acme", "Işık": "ISIK", "株式会社山田": "山田", "김민준": "민준",
		"BP p.l.c.": "bp", "Acme": "cm", "Łukasz": "lukasz", "Żółć": "zolc", "Ærø": "aero", "Đặng": "dang", "Œuvre": "oeuvre",
		"مُحَمَّد": "محمد", "שָׁלוֹם": "שלום", "علی\u200cرضا": "علیرضا", "zero\u200bwidth": "zerowidth", "soft\u00adhyphen": "softhyphen",
		"Smith–Jones": "smith-jones", "“Quoted” Co": `"quoted"`, "O´Neil": "o'neil", "DE89 3704 0044 0532": "DE8937040044",
	} {
		text := Indexed(written)
		query := Words(typed)
		lacks := func(gram int16) bool { return !slices.Contains(Grams(text), gram) }
		if !strings.Contains(strings.Join(text, " "), query[0]) || Needed(query) == nil || slices.ContainsFunc(Needed(query), lacks) {
			t.Errorf("%q does not find %q", query, text)
		}
	}
}

func TestStoredGramsKeepTheirValues(t *testing.T) {
	if got := Grams(Words("Acme")); !slices.Equal(got, []int16{7685, 11309, 22057, 26051, 29890}) {
		t.Errorf("the grams are %v", got)
	}
}
