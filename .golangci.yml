version: "2"
run:
  build-tags: [e2e, pod, kind, corpus, bench]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    # The import rules of docs/architecture.md. Tests may import what they like.
    depguard:
      rules:
        prepare:
          files: ["**/internal/prepare/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/run, desc: preparing never acts}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cluster, desc: preparing needs no cluster}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: nothing imports the command line}
        run:
          files: ["**/internal/run/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/prepare, desc: acting takes a plan and decides nothing}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cluster, desc: acting takes a cluster as it is}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: nothing imports the command line}
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/prepare, desc: a cluster knows no plan}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/run, desc: a cluster knows no plan}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: nothing imports the command line}
        inspect:
          files: ["**/internal/inspect/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/prepare, desc: inspecting takes a plan and decides nothing}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/run, desc: inspecting never acts}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cluster, desc: inspecting takes a cluster as it is}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: nothing imports the command line}
        shared:
          files:
          - "**/internal/loop/**"
          - "**/internal/kube/**"
          - "**/internal/gotool/**"
          - "**/internal/model/**"
          - "**/internal/sys/**"
          - "!$test"
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/prepare, desc: what is shared knows no stage}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/run, desc: what is shared knows no stage}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cluster, desc: what is shared knows no stage}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/inspect, desc: what is shared knows no stage}
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/cli, desc: what is shared knows no stage}
        below-the-loop:
          files: ["**/internal/kube/**", "**/internal/gotool/**", "**/internal/model/**", "**/internal/sys/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/loop, desc: only what takes part in a loop knows of it}
        sys:
          files: ["**/internal/sys/**", "!$test"]
          deny:
          - {pkg: github.com/tilt-prepare/tilt-prepare/internal/model, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/plan, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/provider, desc: sys knows nothing of providers}
          - {pkg: github.com/tilt-prepare/tilt-prepare/settings, desc: sys knows nothing of providers}
        supervisor:
          files: ["**/internal/supervisor/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        library:
          files:
          - $all
          - "!$test"
          - "!**/internal/run/**"
          - "!**/internal/cluster/**"
          - "!**/internal/kube/**"
          - "!**/internal/sys/kindnode/**"
          - "!**/internal/cli/**"
          - "!**/internal/testutil/**"
          - "!${config-path}/test/**"
          deny:
          - {pkg: k8s.io/client-go, desc: a program that only prepares must not link it}
          - {pkg: sigs.k8s.io/kind, desc: a program that only prepares must not link it}
    errorlint:
      # github.com/pkg/errors has no %w, and some causes are flattened on purpose.
      errorf: false
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
