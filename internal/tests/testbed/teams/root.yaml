teams:
  billing: {secrets: [BILLING_*], addresses: ["http://127.0.0.1:*"]}
  payroll: {secrets: [PAYROLL_*], addresses: ["http://127.0.0.1:*"]}

principals:
  operator: {kind: human}
  auditor: {kind: human}
  guard: {kind: human, groups: [security]}
  stranger: {kind: agent}
  billing-admin: {kind: human}
  billing-ci: {kind: service}
  billing-auditor: {kind: human}
  billing-approver: {kind: human, groups: [billing-approvers]}
  payroll-admin: {kind: human}
  payroll-ci: {kind: service}
  payroll-auditor: {kind: human}
  payroll-approver: {kind: human, groups: [payroll-approvers]}

grants:
  operate: {to: operator, rights: [administer, freeze]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  guard: {to: "group:security", rights: [approve], actions: ["*"], resources: ["*"]}
  billing-admins: {to: billing-admin, rights: [administer, freeze, inspect, resolve], teams: [billing]}
  billing-ci: {to: billing-ci, rights: [plan], teams: [billing]}
  billing-audit: {to: billing-auditor, rights: [inspect], teams: [billing]}
  payroll-admins: {to: payroll-admin, rights: [administer, freeze, inspect, resolve], teams: [payroll]}
  payroll-ci: {to: payroll-ci, rights: [plan], teams: [payroll]}
  payroll-audit: {to: payroll-auditor, rights: [inspect], teams: [payroll]}
