actions:
  gitea.repoDeleteBranch:
    description: Delete a branch that is not protected.
    summary: '$"Delete the branch {params.branch} of {params.owner}/{params.repo}, now at {facts.branch.commit}"'
    target: gitea
    policy: gitea_api
    resource: '$"gitea/repos/{urlquery.encode(params.owner)}/{urlquery.encode(params.repo)}/branches/{urlquery.encode(params.branch)}"'
    params:
      type: object
      required: [owner, repo, branch]
      properties:
        owner: {type: string, pattern: '^[^/\\]*$'}
        repo: {type: string, pattern: '^[^/\\]*$'}
        branch: {type: string}
    # Gitea gives the same 404 for a repository that the token cannot see. This shows that the branch was there just before the call.
    facts:
      branch:
        path: /repos/{params.owner}/{params.repo}/branches/{params.branch}
        value: '{"commit": response.body.commit.id, "protected": response.body.protected}'
    call:
      method: DELETE
      path: /repos/{params.owner}/{params.repo}/branches/{params.branch}
    readback:
      path: /repos/{params.owner}/{params.repo}/branches/{params.branch}
      gone: response.status == 404 and endswith(response.body.url, "/api/swagger")
