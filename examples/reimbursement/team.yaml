# An expense claim is read, priced and judged by a team, and paid only on their evidence.
principals:
  intake: {kind: service}
  receipt-reader: {kind: agent}
  rule-reader: {kind: agent}
  trip-checker: {kind: agent}
  calculator: {kind: service}
  reader-a: {kind: agent}
  reader-b: {kind: agent}
  assessor: {kind: agent}
  coordinator: {kind: agent}
  payroll: {kind: service}
  approver: {kind: human, groups: [finance]}

artefacts:                      # closed schemas, as for params; max_bytes defaults to 4096
  claim:
    max_body: 1048576
    schema: {type: object, required: [id, payee], properties: {id: {type: string}, payee: {type: string}}}
  finding:
    max_body: 262144
    schema:
      type: object
      required: [statement, source, confidence]
      properties:
        statement: {type: string}
        source: {type: string}
        confidence: {type: number, minimum: 0, maximum: 1}
        conflict: {type: boolean}
  total:
    schema: {type: object, required: [cents], properties: {cents: {type: integer, minimum: 0}}}
  verdict:
    schema: {type: object, required: [eligible, why], properties: {eligible: {type: boolean}, why: {type: string}}}
  note:
    schema: {type: object, required: [text], properties: {text: {type: string}}}

topologies:
  reimbursement:
    opened_by: intake
    output: outcome
    runs_per_subject: 2
    limits: {messages: 30, tokens: 200000, time: 2h}
    profile:                    # read by select only
      layers: {serial_dependency: 2, decomposability: 3, allocation_uncertainty: 1, contestability: 3,
               locality_and_scale: 1, capability_heterogeneity: 2, independent_evidence: 3,
               irreversibility: 4, shared_state_coupling: 3, output_verifiability: 4}
    tasks:
      claim: {by: intake, makes: claim}
      receipts:
        by: receipt-reader
        makes: finding
        within: 5m
        needs: [claim, {task: amount, kind: revision, carries: note, rounds: 2}]
      rules: {by: rule-reader, makes: finding, within: 5m, needs: [claim]}
      trip: {by: trip-checker, makes: finding, within: 5m, needs: [claim]}
      amount: {by: calculator, makes: total, within: 1m, needs: [receipts, rules], gather: {partial: fail}}
      reading-a: {by: reader-a, makes: finding, within: 5m, needs: [rules], sources: [handbook]}
      reading-b: {by: reader-b, makes: finding, within: 5m, needs: [rules], sources: [past-decisions]}
      ruling:
        by: assessor
        makes: verdict
        needs: [{task: reading-a, kind: contest}, {task: reading-b, kind: contest}]
        gather: {partial: fail}
      eligibility:
        by: assessor            # owns ruling too, so that need makes no edge
        makes: verdict
        needs: [rules, {task: trip, kind: aggregation}, ruling]
        gather: {partial: {retry: 1}}
      outcome:
        by: coordinator
        makes: note
        needs: [claim, {task: amount, kind: aggregation}, {task: eligibility, kind: aggregation}]
        gather: {partial: fail}
    routes:
      dispute: {after: rules, when: artefact.conflict == true, wakes: [reading-a, reading-b, ruling]}
    effects:                    # a claim that compile compares with the grants
      expense.pay: {propose: [coordinator], approve: ["group:finance"], resolve: ["group:finance"], execute: [payroll]}
