actions:
  gitea.repoAddCollaborator:
    description: Give access to a repository to someone who has none.
    summary: '$"Give {params.collaborator} {params.body.permission} access to {params.owner}/{params.repo}"'
    target: gitea
    policy: gitea_api
    resource: '$"gitea/repos/{urlquery.encode(params.owner)}/{urlquery.encode(params.repo)}/collaborators/{urlquery.encode(params.collaborator)}"'
    params:
      type: object
      required: [owner, repo, collaborator, body]
      properties:
        owner: {type: string, pattern: '^[^/\\]*$'}
        repo: {type: string, pattern: '^[^/\\]*$'}
        collaborator: {type: string, pattern: '^[^/\\]*$'}
        body:
          type: object
          required: [permission]
          properties: {permission: {type: string, enum: [read, write]}}
    # The policy wants this to be "none". Any access that the readback finds is then new.
    facts:
      permission:
        path: /repos/{params.owner}/{params.repo}/collaborators/{params.collaborator}/permission
        value: response.body.permission
    call:
      method: PUT
      path: /repos/{params.owner}/{params.repo}/collaborators/{params.collaborator}
      json: params.body
    # The draft suggested the GET on the call's own path, but that answers with no body.
    readback:
      path: /repos/{params.owner}/{params.repo}/collaborators/{params.collaborator}/permission
      absent: response.status == 200 and response.body.permission == "none"
      records: "[response.body]"
      match: lower(record.user.login) == lower(params.collaborator)
      agrees: record.permission == params.body.permission
