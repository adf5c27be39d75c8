apiVersion: v1
kind: Service
metadata:
  name: ipam-example
spec:
  ports:
  - {port: 443, targetPort: webhook}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ipam-example
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ipam-example
spec:
  secretName: ipam-example-cert
  dnsNames: [ipam-example.ipam-example-system.svc]
  issuerRef: {kind: Issuer, name: ipam-example}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ipam-example
  annotations:
    cert-manager.io/inject-ca-from: ipam-example-system/ipam-example
webhooks:
- name: addresspools.ipam.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service:
      name: ipam-example
      namespace: ipam-example-system
      path: /validate-ipam-example-com-v1alpha1-addresspool
  rules:
  - apiGroups: [ipam.example.com]
    apiVersions: [v1alpha1]
    operations: [CREATE, UPDATE]
    resources: [addresspools]
