apiVersion: v1
kind: Namespace
metadata:
  name: greeter-system
---
apiVersion: v1
kind: Secret
metadata:
  name: greeter
stringData:
  greeting: ${GREETING:=Hello}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  template:
    spec:
      serviceAccountName: greeter
      containers:
      - name: controller
        image: other-greeter:dev
        env:
        - name: GREETING
          valueFrom:
            secretKeyRef: {name: greeter, key: greeting}
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        readinessProbe:
          httpGet: {path: /readyz, port: 8081}
