# Policy only narrows what the grants in remit.yaml give. Amounts are in cents.
package payments

import data.lib.lists

allow if input.amount <= 1000000

deny contains "payee is blocked" if lists.blocks(data.blocked_payees, input.params.to)

deny contains "an account cannot pay itself" if input.params.to == input.params.from

approvals contains {"group": "finance", "count": 2} if input.amount > 50000
