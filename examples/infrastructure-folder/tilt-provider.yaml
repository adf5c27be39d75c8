name: folder
config:
  image: controller:latest
  label: CAPF
