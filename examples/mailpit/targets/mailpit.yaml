# Keep the next line, and a later draft of this document will share the target.
# drafted: api mailpit eb8c179e0c97f9b0, target mailpit d9e0897360ee21a2
targets:
  mailpit:
    timeout: 30s
    http:
      url: "${MAILPIT_URL}"
      # The document asks for no sign-in here. If the API does, add headers or auth.
