# It needs the four secrets that docs/guides/containers.md creates.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: remit
labels:
  - pairs: {app.kubernetes.io/name: remit}
resources: [deployment.yaml, service.yaml, network-policy.yaml]
images:
  # Point this at your own build of deploy/Dockerfile.
  - {name: remit, newName: registry.example.com/remit, newTag: v1}
