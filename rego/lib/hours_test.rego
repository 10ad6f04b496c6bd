package lib.hours_test

import data.lib.hours
import rego.v1

office := {"zone": "Europe/Berlin", "days": ["Mon", "Fri"], "from": "09:00", "until": "17:00", "except": ["2026-12-25"]}

test_it_opens_at_from_and_is_shut_at_until if {
	not hours.within("2026-01-05T07:59:59Z", office)
	hours.within("2026-01-05T08:00:00Z", office)
	hours.within("2026-01-05T15:59:59Z", office)
	not hours.within("2026-01-05T16:00:00Z", office)
}

test_summer_time_moves_the_hours if hours.within("2026-07-06T07:00:00Z", office)

test_the_day_is_the_zones_own if hours.within("2026-01-04T23:00:00Z", object.union(office, {"zone": "Pacific/Auckland"}))

test_other_days_and_listed_dates_are_shut if {
	not hours.within("2026-01-06T12:00:00Z", office)
	not hours.within("2026-12-25T12:00:00Z", office)
}

test_a_slip_in_the_schedule_shuts_it if {
	every slip in [{"until": "5:00"}, {"exept": []}, {"except": ["25.12.2026"]}, {"except": "2026-01-05"}, {"zone": "Local"}] {
		not hours.within("2026-01-05T12:00:00Z", object.union(office, slip))
	}
}
