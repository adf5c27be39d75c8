apiVersion: v1
kind: Namespace
metadata:
  name: light-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: light
spec:
  selector:
    matchLabels: {app: light}
  template:
    metadata:
      labels: {app: light}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: example.com/light:dev
        readinessProbe:
          httpGet: {path: /readyz, port: 9440}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs}
      volumes:
      - name: certificate
        secret: {secretName: light}
