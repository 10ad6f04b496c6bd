principals:
  agent: {kind: agent}
  approver: {kind: human, groups: [approvers]}
  operator: {kind: human}

# The agent works only in the repositories of acme.
grants:
  use-gitea: {to: agent, rights: [propose, execute], actions: ["gitea.*"], resources: ["gitea/repos/acme/*"]}
  approve-gitea: {to: "group:approvers", rights: [approve, resolve], actions: ["gitea.*"], resources: ["gitea/*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
