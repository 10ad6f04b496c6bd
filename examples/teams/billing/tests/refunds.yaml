scenarios:
  an order is refunded once:
    steps:
      - {as: billing.agent, execute: billing.refund, params: {order: A1, to: acme, cents: 4200}, expect: SUCCEEDED}
      - {as: billing.agent, execute: billing.refund, params: {order: A1, to: acme, cents: 4200}, expect: DUPLICATE}

  the root's guardrails bind the team:
    steps:
      - as: billing.agent
        execute: billing.refund
        params: {order: A2, to: shell-holdings, cents: 100}
        expect: {state: DENIED, says: sanctioned}
      - as: billing.agent
        execute: billing.refund
        params: {order: A3, to: acme, cents: 2_000_000}
        name: large
        expect: {state: AWAITING_APPROVAL, approvals: {billing-approvers: 1, treasury: 1}}
      - {as: billing-lead, approve: large, expect: AWAITING_APPROVAL}
      - {as: treasurer, approve: large, expect: SUCCEEDED}
