package credits

allow if input.facts.balance + input.params.cents <= 20000

approvals contains {"group": "support-leads", "count": 1} if input.params.cents > 2500
