scenarios:
  an invoice is paid once:
    steps:
      - {as: payer, execute: payment.send, params: {invoice: A1, from: ops, to: acme, cents: 4200}, expect: SUCCEEDED}
      - {as: payer, execute: payment.send, params: {invoice: A1, from: ops, to: acme, cents: 4200}, expect: DUPLICATE}

  a large payment waits for two people:
    steps:
      - as: payer
        execute: payment.send
        params: {invoice: A2, from: ops, to: acme, cents: 90_000}
        name: large
        expect: {state: AWAITING_APPROVAL, approvals: {finance: 2}}
      - {as: payer, approve: large, expect: {error: OWN_INTENT}}
      - {as: approver-a, approve: large, expect: AWAITING_APPROVAL}
      - {as: approver-b, approve: large, expect: SUCCEEDED}

  the grant and the policy each set limits:
    steps:
      - as: payer
        execute: payment.send
        params: {invoice: A3, from: payroll, to: acme, cents: 100}
        expect: {state: DENIED, reason: RESOURCE_NOT_COVERED}
      - as: payer
        execute: payment.send
        params: {invoice: A3, from: ops, to: blocked, cents: 100}
        expect: {state: DENIED, says: payee is blocked}
