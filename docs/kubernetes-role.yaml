# The least rights with which Shakedown runs on Kubernetes. See kubernetes.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shakedown
rules:
  - { apiGroups: [""], resources: [namespaces], verbs: [create, delete, list, patch] }
  - { apiGroups: [""], resources: [nodes], verbs: [list] }
  - { apiGroups: [""], resources: [pods, pods/exec], verbs: [create, get] }
  - { apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch] }
  # Only for --pull-secret.
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
