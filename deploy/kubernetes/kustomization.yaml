apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ferrings
resources:
  - namespace.yaml
  - daemonset.yaml
images:
  # No image is published. Name the one that you built from ../Containerfile.
  - name: ferrings
    newName: registry.example/ferrings
    newTag: latest
configMapGenerator:
  # Its name ends in a hash of the policy, so a new policy rolls out as a new image does.
  - name: ferrings-policy
    files:
      - policy.json
