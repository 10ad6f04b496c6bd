package deploys

import data.lib.hours
import data.lib.lists

allow if lists.allows(data.releases.services, input.params.service)

approvals contains {"group": "on-call", "count": 1} if {
	input.params.environment == "production"
	not hours.within(input.now, data.releases.window)
}
