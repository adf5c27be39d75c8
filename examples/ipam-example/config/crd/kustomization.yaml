resources:
- ipam.example.com_addresspools.yaml
