name: other-greeter
config:
  image: other-greeter
  label: greeter
