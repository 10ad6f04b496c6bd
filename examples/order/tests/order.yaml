scenarios:
  an order that was never charged is not shipped:
    steps:
      - {execute: shop.ship, as: checkout, params: {order: "1", to: home}, expect: {state: DENIED, reason: PREREQUISITE_UNMET}}
      - {execute: shop.charge, as: checkout, params: {order: "1", cents: 4200}, expect: SUCCEEDED}
      - {execute: shop.ship, as: checkout, params: {order: "1", to: home}, expect: SUCCEEDED}

  nor is one that has been refunded:
    steps:
      - {execute: shop.charge, name: charge, as: checkout, params: {order: "1", cents: 4200}, expect: SUCCEEDED}
      - {compensate: charge, name: refund, as: checkout, expect: {state: APPROVED, amount: 4200}}
      - {execute: refund, as: checkout, expect: SUCCEEDED}
      - {get: charge, expect: {state: SUCCEEDED, undone: true}}
      - {execute: shop.ship, as: checkout, params: {order: "1", to: home}, expect: DENIED}

  a refused shipment undoes the order, which can then be placed again:
    steps:
      - batch: first
        as: checkout
        order: sequence
        on_failure: undo
        members:
          - {action: shop.reserve, params: {order: "1"}}
          - {action: shop.charge, params: {order: "1", cents: 4200}}
          - {action: shop.ship, params: {order: "1", to: nowhere}, reply: refused}
        expect: {state: UNDONE, members: [SUCCEEDED, SUCCEEDED, FAILED]}
      - {execute: shop.reserve, as: checkout, params: {order: "1"}, expect: SUCCEEDED}

  a large order does nothing until it is approved:
    steps:
      - batch: large
        as: checkout
        order: sequence
        on_failure: undo
        members:
          - {action: shop.reserve, params: {order: "1"}}
          - {action: shop.charge, params: {order: "1", cents: 60000}}
          - {action: shop.ship, params: {order: "1", to: home}}
        expect: {state: AWAITING_APPROVAL, approvals: {finance: 1}, members: [APPROVED, AWAITING_APPROVAL, APPROVED]}
      - {approve: large, as: approver-a, expect: DONE}

  a charge below the postage stops the order before it starts:
    steps:
      - batch: small
        as: checkout
        order: sequence
        members:
          - {action: shop.charge, params: {order: "1", cents: 100}}
          - {action: shop.ship, params: {order: "1", to: home}}
        expect: {state: NOTHING_DONE, members: [CANCELLED, DENIED]}
