# Rego reads this file as data.limits. Amounts are in cents.
tiers:
  - {above: 10_000, group: leads, count: 1}
  - {above: 100_000, group: finance, count: 1}
investigated:
  - shell-*
