apiVersion: v1
kind: Namespace
metadata:
  name: ferrings
  labels:
    # The stricter levels refuse the host's network, its folders and NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
