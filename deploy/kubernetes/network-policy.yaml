apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: remit}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: remit}
  policyTypes: [Ingress, Egress]
  ingress:
    # Give this label to the namespaces of your agents and of your ingress.
    - from:
        - namespaceSelector:
            matchLabels: {remit-client: "true"}
      ports: [{port: 7400}, {port: 7401}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 7402}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Postgres, and targets and issuers over HTTPS. Narrow these to your own addresses.
    - ports: [{port: 5432}, {port: 443}]
