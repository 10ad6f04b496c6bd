# Research: a supervisor fans out within a budget, and the brief says what it had to do without.
principals:
  supervisor: {kind: agent}
  searcher: {kind: agent}
  writer: {kind: agent}

artefacts:
  query:
    max_bytes: 512
    schema: {type: object, required: [text], properties: {text: {type: string}}}
  results:
    schema:
      type: object
      required: [hits]
      properties:
        hits:
          type: array
          items:
            type: object
            required: [source, score]
            properties: {source: {type: string}, score: {type: number}}
  brief:
    schema:
      type: object
      required: [sources, caveat]
      properties: {sources: {type: array, items: {type: string}}, caveat: {type: string}}

topologies:
  research:
    opened_by: supervisor
    output: brief
    limits: {messages: 40, tokens: 45000, time: 1h}
    tasks:
      plan: {by: supervisor, makes: query}
      search:
        by: searcher
        makes: results
        within: 2m
        needs: [{task: plan, kind: allocation, max: 12, max_open: 4}]
      brief:
        by: writer
        makes: brief
        needs: [{task: search, kind: aggregation}]
        gather:
          partial: {disclose: 5}
          merge: {items: hits, unique_by: source, order_by: -score, limit: 5}
