apiVersion: v1
kind: Namespace
metadata:
  name: ipam-example-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ipam-example
spec:
  replicas: ${IPAM_EXAMPLE_REPLICAS:=2}
  template:
    spec:
      serviceAccountName: ipam-example
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: ipam-example:dev
        command: [/manager]
        args: [--leader-elect]
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: health, containerPort: 9440}
        - {name: metrics, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
        resources:
          limits: {memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
      - name: cert
        secret: {secretName: ipam-example-cert}
