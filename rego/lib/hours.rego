# Business hours in a time zone, with its daylight saving:
#
#	deny contains "the office is closed" if not hours.within(input.now, {
#		"zone": "Europe/Berlin", "days": ["Mon", "Tue"], "from": "09:00", "until": "17:00", "except": ["2026-12-24"],
#	})
package lib.hours

import rego.v1

# True from "from" up to but not at "until", which may be "24:00", on the days that are not dates in "except".
# A schedule that cannot be read is never open, so ask for this to hold, as above, and not for it to fail.
within(now, schedule) if {
	readable(schedule)
	local := [time.parse_rfc3339_ns(now), schedule.zone]
	time.format([local[0], local[1], "Mon"]) in schedule.days
	not time.format([local[0], local[1], "2006-01-02"]) in object.get(schedule, "except", [])
	clock := time.format([local[0], local[1], "15:04"])
	schedule.from <= clock
	clock < schedule.until
}

readable(schedule) if {
	object.keys(schedule) - {"except"} == {"zone", "days", "from", "until"}
	not schedule.zone in {"", "Local"}
	every clock in [schedule.from, schedule.until] {
		regex.match(`^(([01]\d|2[0-3]):[0-5]\d|24:00)$`, clock)
	}
	every date in object.get(schedule, "except", []) {
		regex.match(`^\d{4}-\d\d-\d\d$`, date)
	}
}
