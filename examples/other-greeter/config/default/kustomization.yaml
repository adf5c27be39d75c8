namespace: greeter-system
labels:
- includeSelectors: true
  pairs:
    app.kubernetes.io/name: greeter
resources:
- manager.yaml
- rbac.yaml
