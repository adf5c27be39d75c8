version: "2"
run:
  build-tags: [e2e, pod, kind, corpus, bench]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, unconvert, unparam, usestdlibvars]
  settings:
    # The import rules of docs/internals/architecture.md. Tests may import what they like.
    depguard:
      rules:
        below-cli:
          files:
          - "**/internal/**"
          - "!**/internal/cli/**"
          - "!**/internal/testutil/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: no import goes up a layer}
        below-up:
          files:
          - "**/internal/exercise/**"
          - "**/internal/inspect/**"
          - "**/internal/session/**"
          - "**/internal/status/**"
          - "**/internal/host/**"
          - "**/internal/pod/**"
          - "**/internal/template/**"
          - "**/internal/prepare/**"
          - "**/internal/tilt/**"
          - "**/internal/build/**"
          - "**/internal/deploy/**"
          - "**/internal/cluster/**"
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/up, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/doctor, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/scaffold, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/clusterctl, desc: no import goes up a layer}
        below-inspect:
          files:
          - "**/internal/session/**"
          - "**/internal/status/**"
          - "**/internal/host/**"
          - "**/internal/pod/**"
          - "**/internal/template/**"
          - "**/internal/prepare/**"
          - "**/internal/tilt/**"
          - "**/internal/build/**"
          - "**/internal/deploy/**"
          - "**/internal/cluster/**"
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/exercise, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/inspect$, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/inspect/check, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/inspect/why, desc: no import goes up a layer}
        below-session:
          files:
          - "**/internal/status/**"
          - "**/internal/host/**"
          - "**/internal/pod/**"
          - "**/internal/template/**"
          - "**/internal/prepare/**"
          - "**/internal/tilt/**"
          - "**/internal/build/**"
          - "**/internal/deploy/**"
          - "**/internal/cluster/**"
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/session, desc: no import goes up a layer}
        below-status:
          files:
          - "**/internal/host/**"
          - "**/internal/pod/**"
          - "**/internal/template/**"
          - "**/internal/prepare/**"
          - "**/internal/tilt/**"
          - "**/internal/build/**"
          - "**/internal/deploy/**"
          - "**/internal/cluster/**"
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/status, desc: no import goes up a layer}
        below-the-runners:
          files:
          - "**/internal/prepare/**"
          - "**/internal/tilt/**"
          - "**/internal/build/**"
          - "**/internal/deploy/**"
          - "**/internal/cluster/**"
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/host, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/pod, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/template$, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/inspect, desc: no import goes up a layer}
        below-prepare:
          files:
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/manifest/**"
          - "**/internal/credentials/**"
          - "**/internal/release/**"
          - "**/internal/supervisor/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/prepare, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/tilt, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/build$, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/deploy, desc: no import goes up a layer}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cluster, desc: no import goes up a layer}
        sys:
          files:
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/loop, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/kube, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/manifest, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/build, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/plan, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/provider, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/settings, desc: sys knows nothing of providers}
        library:
          files:
          - "**/internal/prepare/**"
          - "**/internal/tilt/*.go"
          - "**/internal/build/repo/**"
          - "**/internal/build/compile/**"
          - "**/internal/template/discover/**"
          - "**/internal/template/templatevars/**"
          - "**/internal/manifest/**"
          - "**/internal/release/**"
          - "**/internal/sys/**"
          - "${config-path}/*.go"
          - "${config-path}/plan/**"
          - "${config-path}/settings/**"
          - "${config-path}/provider/**"
          - "${config-path}/finding/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/loop, desc: preparing knows no running loop}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/kube, desc: preparing needs no cluster}
          - {pkg: k8s.io/client-go, desc: a program that only prepares must not link it}
          - {pkg: sigs.k8s.io/kind, desc: a program that only prepares must not link it}
        supervisor:
          files: ["**/internal/supervisor/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
    errorlint:
      # github.com/pkg/errors has no %w, and some causes are flattened on purpose.
      errorf: false
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
    # These are not nolint comments, since those fail once the linter's cache names a checkout that is gone.
    rules:
    # kustomize still reads its deprecated fields, and only its deprecated package tells that a patch matches nothing.
    - {path: internal/prepare/kustomize/(inspect|patch)\.go, linters: [staticcheck], text: "SA1019: .*(Patches|builtins)"}
    # This is the walk through the wrapped errors.
    - {path: finding/finding\.go, linters: [errorlint], text: type switch on error}
formatters:
  enable: [gofmt]
