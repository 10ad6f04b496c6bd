scenarios:
  a salary is paid once a month, and only to staff:
    steps:
      - {as: payroll.agent, execute: payroll.pay, params: {month: january, to: ada, cents: 520_000}, expect: SUCCEEDED}
      - {as: payroll.agent, execute: payroll.pay, params: {month: january, to: ada, cents: 520_000}, expect: DUPLICATE}
      - {as: payroll.agent, execute: payroll.pay, params: {month: january, to: acme, cents: 100}, expect: DENIED}

  more than the salary needs the team's approver:
    steps:
      - as: payroll.agent
        execute: payroll.pay
        params: {month: january, to: grace, cents: 700_000}
        name: bonus
        expect: {state: AWAITING_APPROVAL, approvals: {payroll-approvers: 1}}
      - {as: payroll-lead, approve: bonus, expect: SUCCEEDED}
