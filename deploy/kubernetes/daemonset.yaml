apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ferrings-doctor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ferrings-doctor
  # A policy that cannot be read ends the pod within this time, and the rollout stops there.
  minReadySeconds: 30
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ferrings-doctor
    spec:
      hostNetwork: true # The node's name, NICs and somaxconn.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        # The answer is for pods with the same profile, and this one usually denies io_uring.
        # ../kubernetes-spo has one that allows it.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: doctor
          image: ferrings
          command:
            - sh
            - -euc
            - |
              # Process 1 ignores a signal that it does not trap, and a trap waits for a command
              # in the foreground. The kernel ends the children when this shell exits.
              trap 'exit 0' TERM INT
              while true; do
                ferrings doctor --policy /etc/ferrings/policy.json \
                  --write prometheus=/textfile/ferrings.prom \
                  --write nfd=/features.d/ferrings "$@" &
                # 2 means that the node falls short, which the files say. Anything else is a fault.
                wait "$!" || { status=$?; [ "$status" -eq 2 ] || exit "$status"; }
                sleep "$INTERVAL_SECONDS" &
                wait "$!"
              done
            - ferrings-doctor
          args: [] # More options for the doctor, such as [--interface, eth1].
          env:
            - name: INTERVAL_SECONDS # Well under the hour after which the labels expire.
              value: '600'
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            # Kubernetes gives capabilities only to root, who also owns the host's folders.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN] # Zero-copy receive is not ready without it.
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - { name: policy, mountPath: /etc/ferrings, readOnly: true }
            - { name: journals, mountPath: /run/ferrings, readOnly: true }
            - { name: lasting-journals, mountPath: /var/lib/ferrings, readOnly: true }
            - { name: textfile, mountPath: /textfile }
            - { name: features, mountPath: /features.d }
      volumes:
        - name: policy
          configMap:
            name: ferrings-policy
        - name: journals # They say which interface and queue zcrx-setup has prepared.
          hostPath:
            path: /run/ferrings
            type: DirectoryOrCreate
        - name: lasting-journals # They say what a reboot has undone.
          hostPath:
            path: /var/lib/ferrings
            type: DirectoryOrCreate
        - name: textfile
          hostPath:
            path: /var/lib/node_exporter/textfile_collector
            type: DirectoryOrCreate
        - name: features
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
