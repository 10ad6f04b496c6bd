# Keep the next line, and a later draft of this document will share the target.
# drafted: api gitea 3046efc3ee7bc696, target gitea 6534579df10bc5f3
targets:
  gitea:
    timeout: 30s
    http:
      url: "${GITEA_URL}/api/v1"
      headers: {Authorization: "${GITEA_AUTHORIZATION}"}
