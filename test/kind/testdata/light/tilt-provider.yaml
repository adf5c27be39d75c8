name: other-light
config:
  image: example.com/light
