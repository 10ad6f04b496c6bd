principals:
  agent: {kind: agent}
  approver: {kind: human, groups: [approvers]}
  operator: {kind: human}

# The agent may write only to example.com. In a resource, @ is escaped as %40.
grants:
  use-mailpit: {to: agent, rights: [propose, execute], actions: ["mailpit.*"], resources: ["mailpit/to/*%40example.com"]}
  approve-mailpit: {to: "group:approvers", rights: [approve, resolve], actions: ["mailpit.*"], resources: ["mailpit/*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
