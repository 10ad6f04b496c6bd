# A credit renewal: three branches of evidence, a verifier across them, and a legal review
# that only a breach of covenant wakes.
principals:
  desk: {kind: service}
  accounts-analyst: {kind: agent}
  covenant-analyst: {kind: agent}
  sector-analyst: {kind: agent}
  verifier: {kind: agent}
  counsel: {kind: agent}
  underwriter: {kind: agent}
  loan-system: {kind: service}
  officer: {kind: human, groups: [credit-officers]}

artefacts:
  request:
    schema:
      type: object
      required: [borrower, cents]
      properties: {borrower: {type: string}, cents: {type: integer, minimum: 1}}
  finding:
    schema:
      type: object
      required: [statement, source]
      properties: {statement: {type: string}, source: {type: string}}
  covenants:
    schema:
      type: object
      required: [statement, breach]
      properties: {statement: {type: string}, breach: {type: boolean}}
  opinion:
    schema: {type: object, required: [sound, why], properties: {sound: {type: boolean}, why: {type: string}}}
  terms:
    schema:
      type: object
      required: [renew, cents]
      properties: {renew: {type: boolean}, cents: {type: integer, minimum: 0}}
  memo:
    schema: {type: object, required: [text], properties: {text: {type: string}}}

topologies:
  renewal:
    opened_by: desk
    output: memo
    runs_per_subject: 1
    limits: {messages: 20, tokens: 100000, time: 24h}
    tasks:
      request: {by: desk, makes: request}
      accounts: {by: accounts-analyst, makes: finding, within: 10m, needs: [request], sources: [audited-accounts]}
      covenants: {by: covenant-analyst, makes: covenants, within: 10m, needs: [request], sources: [loan-agreement]}
      sector: {by: sector-analyst, makes: finding, within: 10m, needs: [request], sources: [sector-reports]}
      legal: {by: counsel, makes: opinion, within: 4h, needs: [covenants]}
      terms:
        by: verifier
        makes: terms
        needs:
          - {task: accounts, kind: aggregation}
          - {task: covenants, kind: aggregation}
          - {task: sector, kind: aggregation}
          - legal
        gather: {partial: {retry: 1}}
      memo: {by: underwriter, makes: memo, needs: [request, terms], gather: {partial: fail}}
    routes:
      breach: {after: covenants, when: artefact.breach, wakes: [legal]}
    effects:
      credit.renew:
        propose: [underwriter]
        approve: ["group:credit-officers"]
        execute: [loan-system]
