# The DaemonSet with a seccomp profile that allows io_uring. It needs the Security Profiles Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
  - seccomp-profile.yaml
patches:
  - target:
      kind: DaemonSet
    patch: |
      - op: replace
        path: /spec/template/spec/securityContext/seccompProfile
        value:
          type: Localhost
          localhostProfile: operator/ferrings-doctor.json
