version: "2"
run:
  build-tags: [e2e, kind, corpus, bench]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    errorlint:
      # github.com/pkg/errors has no %w, and some causes are flattened on purpose.
      errorf: false
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
