# A swarm: like workers take whatever is next on one queue. Nobody hands work to a particular one.
principals:
  feeder: {kind: agent}
  worker-1: {kind: agent, groups: [pool]}
  worker-2: {kind: agent, groups: [pool]}
  worker-3: {kind: agent, groups: [pool]}

artefacts:
  page:
    schema: {required: [text], properties: {text: {type: string}}}
  count:
    schema: {required: [words], properties: {words: {type: integer}}}

topologies:
  counting:
    opened_by: feeder
    output: total
    tasks:
      split: {by: feeder, makes: page}
      count: {by: "group:pool", makes: count, within: 10m, needs: [{task: split, kind: allocation, max: 100}]}
      total: {by: feeder, makes: count, needs: [count], gather: {partial: {retry: 1}}}
