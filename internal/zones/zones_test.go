package zones

import (
	"testing"
	"time"
)

func TestADayBeginsAtItsFirstMoment(t *testing.T) {
	// Havana skips midnight in spring and repeats it in autumn, and Beirut and Santiago skip it too.
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "Asia/Beirut", "Asia/Amman", "Atlantic/Azores"} {
		zone, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		for day := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2026; day = day.AddDate(0, 0, 1) {
			start := StartOf(day, zone)
			if start.Day() != day.Day() || start.Add(-time.Second).Day() == day.Day() {
				t.Errorf("%s in %s begins at %s", day.Format(time.DateOnly), name, start)
			}
		}
	}
}

func TestOnlyIANANamesAreZones(t *testing.T) {
	for _, name := range []string{"Local", "Berlin", "Europe//Berlin", "../UTC", "Europe/Berlin\n"} {
		if _, err := Load(name); err == nil {
			t.Errorf("%q passes for a zone", name)
		}
	}
}
