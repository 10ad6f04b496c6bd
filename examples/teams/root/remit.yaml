# The platform team's repository. Each team below keeps its folder in a repository of its own.
teams:
  billing:
    secrets: [BILLING_*]                # the variables that its targets may read
    addresses: ["http://127.0.0.1:*"]   # what they may dial; here, the toy bank
  payroll:
    secrets: [PAYROLL_*]
    addresses: ["http://127.0.0.1:*"]

principals:
  operator: {kind: human}
  auditor: {kind: human}
  treasurer: {kind: human, groups: [treasury]}

  billing-lead: {kind: human, groups: [billing-admins, billing-approvers]}
  billing-auditor: {kind: human}
  billing-ci: {kind: service}
  billing-deploy: {kind: service, groups: [billing-admins]}

  payroll-lead: {kind: human, groups: [payroll-admins, payroll-approvers]}
  payroll-auditor: {kind: human}
  payroll-ci: {kind: service}
  payroll-deploy: {kind: service, groups: [payroll-admins]}

grants:
  operate: {to: operator, rights: [administer, freeze]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  approve-large: {to: "group:treasury", rights: [approve], actions: ["*"], resources: ["*"]}

  billing-admins: {to: "group:billing-admins", rights: [administer], teams: [billing]}
  billing-on-call: {to: billing-lead, rights: [inspect, freeze, resolve], teams: [billing]}
  billing-audit: {to: billing-auditor, rights: [inspect], teams: [billing]}
  billing-plans: {to: billing-ci, rights: [plan], teams: [billing]}

  payroll-admins: {to: "group:payroll-admins", rights: [administer], teams: [payroll]}
  payroll-on-call: {to: payroll-lead, rights: [inspect, freeze, resolve], teams: [payroll]}
  payroll-audit: {to: payroll-auditor, rights: [inspect], teams: [payroll]}
  payroll-plans: {to: payroll-ci, rights: [plan], teams: [payroll]}
