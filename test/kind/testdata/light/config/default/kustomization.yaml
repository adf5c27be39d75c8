namespace: light-system
resources:
- manager.yaml
- webhook.yaml
