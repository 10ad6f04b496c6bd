# A warranty claim: a chain of typed hand-offs that ends in a draft. Nobody here holds a right.
principals:
  extractor: {kind: agent}
  validator: {kind: service}
  clock: {kind: service}
  writer: {kind: agent}

artefacts:
  claim:
    schema:
      type: object
      required: [serial, bought, fault]
      properties:
        serial: {type: string, pattern: "^[A-Z]{2}-[0-9]{6}$"}
        bought: {type: string, format: date}
        fault: {type: string, maxLength: 500}
  cover:
    schema:
      type: object
      required: [bought, months]
      properties: {bought: {type: string, format: date}, months: {type: integer, minimum: 0}}
  age:
    schema:
      type: object
      required: [days, covered]
      properties: {days: {type: integer, minimum: 0}, covered: {type: boolean}}
  letter:
    schema: {type: object, required: [text], properties: {text: {type: string}}}

topologies:
  warranty:
    opened_by: extractor
    output: draft
    limits: {messages: 4, time: 1h}
    tasks:
      extract: {by: extractor, makes: claim}
      validate: {by: validator, makes: cover, within: 1m, needs: [extract]}
      age: {by: clock, makes: age, within: 1m, needs: [validate]}
      draft: {by: writer, makes: letter, within: 5m, needs: [age]}
