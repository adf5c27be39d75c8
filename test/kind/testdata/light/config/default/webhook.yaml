apiVersion: v1
kind: Service
metadata:
  name: light
spec:
  selector: {app: light}
  ports:
  - {port: 443, targetPort: 9443}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: light
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: light
spec:
  secretName: light
  dnsNames: [light.light-system.svc]
  issuerRef: {name: light}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: light
  annotations:
    cert-manager.io/inject-ca-from: light-system/light
webhooks:
- name: light.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  objectSelector:
    matchLabels: {ask: light}
  clientConfig:
    service: {name: light, namespace: light-system, path: /validate}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
