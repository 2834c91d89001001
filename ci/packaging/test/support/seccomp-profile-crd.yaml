# A stand-in for the Security Profiles Operator's CRD, with the fields and limits of its version 1.0.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: seccompprofiles.security-profiles-operator.x-k8s.io
spec:
  group: security-profiles-operator.x-k8s.io
  names: { kind: SeccompProfile, plural: seccompprofiles }
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [defaultAction]
              properties:
                defaultAction: &action
                  type: string
                  pattern: ^SCMP_ACT_(ALLOW|ERRNO|KILL(_PROCESS|_THREAD)?|LOG|NOTIFY|TRACE|TRAP)$
                architectures: &set
                  { type: array, items: { type: string }, x-kubernetes-list-type: set }
                flags: *set
                syscalls:
                  type: array
                  items:
                    type: object
                    required: [action, names]
                    properties:
                      action: *action
                      names: { <<: *set, minItems: 1 }
                      errnoRet: { type: integer, minimum: 0, maximum: 4095 }
                      args:
                        type: array
                        maxItems: 6
                        items:
                          type: object
                          required: [index, op]
                          properties:
                            index: &natural { type: integer, format: int64, minimum: 0 }
                            value: *natural
                            valueTwo: *natural
                            op: { type: string, pattern: '^SCMP_CMP_(NE|[LG][TE]|(MASKED_)?EQ)$' }
