package refunds

import data.lib.lists
import data.lib.tiers

allow if input.facts.payment.status == "settled"

deny contains "this payee is under investigation" if lists.blocks(data.limits.investigated, input.facts.payment.to)

approvals contains need if some need in tiers.required(input.amount, data.limits.tiers)
