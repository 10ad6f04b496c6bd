scenarios:
  a small refund needs nobody:
    steps:
      - as: support-agent
        execute: payment.refund
        params: {reference: r1}
        facts: {payment: {id: p1, from: ops, to: acme, cents: 10_000, status: settled}}
        expect: {state: SUCCEEDED, amount: 10_000}

  large refunds need people, and stop at the day's budget:
    steps:
      - as: support-agent
        execute: payment.refund
        params: {reference: r1}
        facts: {payment: {id: p1, from: ops, to: acme, cents: 150_000, status: settled}}
        name: first
        expect: {state: AWAITING_APPROVAL, approvals: {leads: 1, finance: 1}}
      - {as: lead, approve: first, expect: AWAITING_APPROVAL}
      - {as: controller, approve: first, expect: SUCCEEDED}
      - as: support-agent
        execute: payment.refund
        params: {reference: r2}
        facts: {payment: {id: p2, from: ops, to: acme, cents: 60_000, status: settled}}
        expect: {state: DENIED, reason: BUDGET_EXCEEDED}
      - wait: 1d
      - {as: support-agent, execute: payment.refund, params: {reference: r2}, expect: AWAITING_APPROVAL}

  a payee under investigation gets no refund:
    steps:
      - as: support-agent
        execute: payment.refund
        params: {reference: r1}
        facts: {payment: {id: p1, from: ops, to: Shell-Trading, cents: 500, status: settled}}
        expect: {state: DENIED, says: under investigation}
