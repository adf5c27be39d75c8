apiVersion: ipam.example.com/v1alpha1
kind: AddressPool
metadata:
  name: sample
  namespace: default
spec:
  cidr: 10.0.0.0/24
