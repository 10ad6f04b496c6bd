# A market: sealed, typed bids, and an award that gives the winner work but no right.
principals:
  buyer: {kind: agent}
  swift: {kind: agent, groups: [providers]}
  thrifty: {kind: agent, groups: [providers]}
  careful: {kind: agent, groups: [providers]}
  treasury: {kind: service}

artefacts:
  job:
    schema: {type: object, required: [text], properties: {text: {type: string}}}
  bid:
    schema:
      type: object
      required: [cents, minutes]
      properties: {cents: {type: integer, minimum: 1}, minutes: {type: integer, minimum: 1}}
  award:
    schema:
      type: object
      required: [provider, cents]
      properties: {provider: {type: string}, cents: {type: integer, minimum: 1}}
  note:
    max_body: 65536
    schema: {type: object, required: [text], properties: {text: {type: string}}}

topologies:
  market:
    opened_by: buyer
    output: settle
    limits: {messages: 12, time: 8h}
    tasks:
      tender: {by: buyer, makes: job}
      bid-swift: {by: swift, makes: bid, within: 1m, needs: [tender]}
      bid-thrifty: {by: thrifty, makes: bid, within: 1m, needs: [tender]}
      bid-careful: {by: careful, makes: bid, within: 1m, needs: [tender]}
      award:
        by: buyer
        makes: award
        needs:
          - {task: bid-swift, kind: contest}
          - {task: bid-thrifty, kind: contest}
          - {task: bid-careful, kind: contest}
        gather: {partial: {disclose: 2}}
      work: {by: "group:providers", makes: note, within: 4h, needs: [{task: award, kind: allocation, max: 1, carries: job}]}
      settle: {by: treasury, makes: note, needs: [award, work], gather: {partial: fail}}
    effects:
      provider.pay: {propose: [treasury], execute: [treasury]}
