# A folder that uses every key which names something.
principals:
  billing.agent: {kind: agent}
  billing.clerk: {kind: human, groups: [billing.clerks]}

targets:
  billing.bank:
    http: {url: "${BILLING_URL}", headers: {Authorization: "Bearer ${BILLING_TOKEN}"}}

artefacts:
  billing.note: {schema: {required: [text], properties: {text: {type: string}}}}

topologies:
  billing.reading:
    opened_by: billing.agent
    output: read
    tasks:
      read: {by: billing.agent, makes: billing.note}
    effects:
      "*": {propose: [billing.agent], execute: [billing.agent]}
  billing.review:
    opened_by: billing.agent
    output: decide
    tasks:
      draft: {by: billing.agent, makes: billing.note}
      part: {by: billing.clerk, makes: billing.note, needs: {task: draft, kind: allocation, max: 2, carries: billing.note}}
      second: {uses: billing.reading, needs: draft}
      legal: {by: billing.clerk, makes: billing.note, needs: draft}
      refund: {by: billing.agent, effect: billing.refund, needs: draft}
      rival: {by: billing.clerk, makes: billing.note, needs: {task: refund, kind: contention, via: billing.pay}}
      decide: {by: billing.agent, makes: billing.note, needs: [part, second, legal, refund, rival], gather: {partial: fail}}
    routes:
      doubt: {after: draft, when: artefact.text == "doubt", by: billing.clerk, wakes: legal}
    effects:
      "*": {propose: [billing.agent], execute: [billing.agent], approve: ["group:billing.clerks"]}

actions:
  billing.pay:
    target: billing.bank
    policy: payments
    params: {required: [invoice], properties: {invoice: {type: string}}}
    facts:
      open: {target: billing.bank, path: /invoices, value: response.body.open}
    resource: $"account/billing"
    amount: "1"
    unit: EUR
    once_per: params.invoice
    undo: {action: billing.refund, params: params}
    call: {method: POST, path: /payments, json: params}
  billing.refund:
    target: billing.bank
    policy: payments
    params: {required: [invoice], properties: {invoice: {type: string}}}
    resource: $"account/billing"
    once_per: params.invoice
    requires:
      paid: {action: billing.pay, once_per: params.invoice}
    call: {method: POST, path: /refunds, json: params}
  billing.cite:
    target: billing.bank
    policy: payments
    params: {required: [invoice], properties: {invoice: {type: string}}}
    resource: $"account/billing"
    evidence: {topology: billing.reading, subject: params.invoice, max_age: 1h, slots: {read: {}}}
    call: {method: POST, path: /notes, json: params}

grants:
  billing.pays:
    to: billing.agent
    rights: [propose, execute]
    teams: [billing]
    actions: ["*"]
    resources: ["*"]
    budgets: [{count: 10, per: day, over: {group: billing.clerks, count: 1}}]
  billing.approves: {to: "group:billing.clerks", rights: [approve], actions: ["*"], resources: ["*"]}

notify:
  billing.hook: {target: billing.bank, path: /events}
