apiVersion: v1
kind: ServiceAccount
metadata:
  name: ipam-example
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ipam-example
rules:
- apiGroups: [ipam.example.com]
  resources: [addresspools, addresspools/status]
  verbs: [get, list, watch, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ipam-example
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ipam-example}
subjects:
- {kind: ServiceAccount, name: ipam-example}
