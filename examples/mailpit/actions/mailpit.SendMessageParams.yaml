actions:
  mailpit.SendMessageParams:
    description: Send a plain mail.
    summary: '$"Mail {concat(`, `, [to.Email | some to in params.body.To])}: {params.body.Subject}"'
    target: mailpit
    policy: mailpit_api
    resource: '[$"mailpit/to/{urlquery.encode(lower(to.Email))}" | some to in params.body.To]'
    # The draft also had copies, headers, tags, HTML and attachments.
    params:
      type: object
      required: [body]
      properties:
        body:
          type: object
          required: [From, To, Subject, Text]
          properties:
            From: {$ref: "#/$defs/address"}
            To: {type: array, minItems: 1, maxItems: 20, items: {$ref: "#/$defs/address"}}
            Subject: {type: string, maxLength: 200}
            Text: {type: string}
      $defs:
        address:
          type: object
          required: [Email]
          properties: {Email: {type: string, format: email}}
    # The tag tells this mail from any other with the same words.
    call:
      method: POST
      path: /api/v1/send
      json: 'object.union(params.body, {"Tags": [intent_id]})'
    readback:
      path: /api/v1/search?query=tag:{intent_id}
      records: response.body.messages
      match: intent_id in record.Tags
      agrees: '{lower(to.Address) | some to in record.To} == {lower(to.Email) | some to in params.body.To}'
