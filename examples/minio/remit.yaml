principals:
  reporter: {kind: agent}
  archivist: {kind: human, groups: [archivists]}
  operator: {kind: human}

targets:
  store:
    timeout: 30s
    http:
      url: ${MINIO_URL}/reports   # the bucket, which must keep versions
      idempotency_header: X-Amz-Meta-Remit-Intent   # MinIO stores it with the file, and dedupes nothing by it
      auth:
        aws:
          region: us-east-1
          service: s3
          access_key_id: ${MINIO_ACCESS_KEY}
          secret_access_key: ${MINIO_SECRET_KEY}

actions:
  object.put:
    description: Store a file under a key that is free.
    summary: $"Store {params.key}"
    target: store
    policy: objects
    params:
      type: object
      required: [key, content]
      properties:
        # MinIO drops a leading slash, so that two keys would name one object.
        key: {type: string, maxLength: 1024, pattern: "^[^/]+(/[^/]+)*$"}
        content: {type: string, description: The file's bytes in base64.}
    resource: $"reports/{params.key}"
    call:
      method: PUT
      path: /{params.key}
      headers:
        If-None-Match: '"*"'
        X-Amz-Checksum-Sha256: base64.encode(hex.decode(crypto.sha256(base64.decode(params.content))))
      body_base64: params.content
    replies:
      refused: response.status == 412   # the key is taken
    readback:
      method: HEAD
      path: /{params.key}
      headers: {X-Amz-Checksum-Mode: '"ENABLED"'}
      # Behind a delete marker there may be this intent's own version.
      absent: object.get(response.headers, "x-minio-error-code", "") == "NoSuchKey" and not "x-amz-delete-marker" in object.keys(response.headers)
      records: "[response.headers]"
      match: object.get(record, "x-amz-meta-remit-intent", "") == intent_id
      agrees: record["x-amz-checksum-sha256"] == base64.encode(hex.decode(crypto.sha256(base64.decode(params.content))))
    # If-None-Match lets only one of two requests store the file.
    recovery: {dedupe: 10m}

  object.label:
    description: Give a file a label, in place of any tags that it has.
    summary: $"Label {params.key} as {params.label}"
    target: store
    policy: objects
    params:
      type: object
      required: [key, label]
      properties:
        key: {type: string, maxLength: 1024, pattern: "^[^/]+(/[^/]+)*$"}
        label: {type: string, minLength: 1, maxLength: 256}
    resource: $"reports/{params.key}"
    call:
      method: PUT
      path: /{params.key}?tagging
      content_type: application/xml
      body: $"<Tagging><TagSet><Tag><Key>label</Key><Value>{xml.escape(params.label)}</Value></Tag><Tag><Key>remit-intent</Key><Value>{intent_id}</Value></Tag></TagSet></Tagging>"
    readback:
      path: /{params.key}?tagging
      records: "[response.body]"
      match: contains(record, $"<Key>remit-intent</Key><Value>{intent_id}</Value>")
      agrees: contains(record, $"<Key>label</Key><Value>{xml.escape(params.label)}</Value>")

  object.delete:
    description: Delete a file. Its versions are kept.
    summary: $"Delete {params.key}"
    target: store
    policy: objects
    params:
      type: object
      required: [key]
      properties:
        key: {type: string, maxLength: 1024, pattern: "^[^/]+(/[^/]+)*$"}
    resource: $"reports/{params.key}"
    call:
      method: DELETE
      path: /{params.key}
    # No recovery: a second request could delete a newer file of the same name.
    readback:
      method: HEAD
      path: /{params.key}
      gone: object.get(response.headers, "x-minio-error-code", "") == "NoSuchKey"

grants:
  keep-reports:
    to: reporter
    rights: [propose, execute]
    actions: [object.*]
    resources: [reports/*]
    budgets: [{count: 1000, per: day}]
  oversee: {to: "group:archivists", rights: [approve, resolve, inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
