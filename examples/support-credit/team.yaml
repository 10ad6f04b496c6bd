# A support credit: a router picks one desk, a critic may send the offer back twice,
# three checks must all pass, and then a person approves the one effect.
principals:
  router: {kind: agent}
  billing-desk: {kind: agent}
  outage-desk: {kind: agent}
  drafter: {kind: agent}
  critic: {kind: agent}
  policy-checker: {kind: service}
  fraud-checker: {kind: service}
  ledger-checker: {kind: service}
  closer: {kind: agent}
  lead: {kind: human, groups: [support-leads]}

artefacts:
  ticket:
    schema: {type: object, required: [customer, text], properties: {customer: {type: string}, text: {type: string}}}
  offer:
    schema:
      type: object
      required: [customer, cents]
      properties: {customer: {type: string}, cents: {type: integer, minimum: 1}}
  check:
    schema: {type: object, required: [pass], properties: {pass: {type: boolean}}}
  note:
    schema: {type: object, required: [text], properties: {text: {type: string}}}

topologies:
  support:
    opened_by: router
    output: reply
    runs_per_subject: 1
    limits: {messages: 24, tokens: 50000, time: 4h}
    tasks:
      route: {by: router, makes: ticket}
      billing: {by: billing-desk, makes: ticket, within: 5m, needs: [{task: route, kind: allocation, max: 1}]}
      outage: {by: outage-desk, makes: ticket, within: 5m, needs: [{task: route, kind: allocation, max: 1}]}
      draft:
        by: drafter
        makes: offer
        needs:
          - {task: billing, kind: aggregation}
          - {task: outage, kind: aggregation}
          - {task: offer, kind: revision, carries: note, rounds: 2}
        gather: {partial: fail}
      offer: {by: critic, makes: offer, needs: [draft]}
      policy: {by: policy-checker, makes: check, within: 1m, needs: [offer]}
      fraud: {by: fraud-checker, makes: check, within: 1m, needs: [offer]}
      ledger: {by: ledger-checker, makes: check, within: 1m, needs: [offer]}
      reply: {by: closer, makes: note, needs: [offer, policy, fraud, ledger], gather: {partial: fail}}
    effects:
      credit.issue: {propose: [closer], execute: [closer], approve: ["group:support-leads"]}
