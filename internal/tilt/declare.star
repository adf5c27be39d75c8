# -*- mode: Python -*-
# Declares the resources of tilt-prepare's plan. All is decided in Go: this parses no settings and knows no provider.

def tilt_prepare(binary = "tilt-prepare", settings_file = "", tools = [], dir = ""):
    """Prepares the providers of dir, or of the main Tiltfile's folder, declares their resources, and returns the plan."""
    dir = dir or config.main_dir
    version_settings(constraint = ">=0.33.10")

    # Tilt refuses local() until the context is allowed. The binary then checks it, before any resource or include.
    # See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/tiltfile/k8scontext/k8scontext.go#L119
    allow_k8s_contexts(k8s_context())
    flags = ["--kube-context=" + k8s_context()] + (["--tilt-settings-file=" + settings_file] if settings_file else [])
    prepare = [binary, "--keep-going", "--output=tilt"] + flags
    if config.tilt_subcommand in ["up", "ci"]:
        prepare.append("--join-loop")
    loaded = _load(prepare + ["--tools=" + tool for tool in tools], dir)
    print(loaded["table"])
    os.putenv("CAPI_KIND_CLUSTER_NAME", loaded["plan"]["cluster"]["kind_name"])

    user_files = _include_user_files(dir)
    if user_files:
        # They may have set variables with os.putenv.
        loaded = _load(prepare + ["--keep-outputs"], dir)
    for warning in loaded.get("warnings", []):
        warn(warning)

    plan = loaded["plan"]
    if plan["cluster"].get("default_registry"):
        default_registry(plan["cluster"]["default_registry"])
    update_settings(
        # An apply has a limit of its own, and says what it was waiting for.
        k8s_upsert_timeout_secs = int(plan["cluster"]["apply_timeout_nanoseconds"] / 1e9) + 30,
        # Most updates wait for the cluster, so none should queue behind another.
        max_parallel_updates = max(3, len([r for r in plan["resources"] if not r.get("on_demand")])),
    )
    program = [loaded["binary"]] + flags
    postponed = _postpone(loaded, dir, user_files)
    for resource in plan["resources"]:
        if resource["name"] not in postponed:
            _declare(program, dir, resource, loaded["epoch"])
    return plan

def _postpone(loaded, dir, user_files):
    """Returns the resources to leave out, and starts the command that asks for them later."""

    # Only `tilt up` loads again.
    if config.tilt_subcommand != "up" or not loaded.get("postponed"):
        return []
    v1alpha1.cmd(
        name = "tilt-prepare-add-templates",
        args = [loaded["binary"], "add-templates"],
        env = ["TILT_PREPARE_RESOURCE=(Tiltfile)"],
        dir = dir,
    )

    # One that the user names, as in resource_deps or among Tilt's arguments, must be there from the start.
    text = " ".join([str(read_file(path)) for path in [config.main_path] + user_files] + list(sys.argv[1:]))
    return [name for name in loaded["postponed"] if name not in text]

def _load(command, dir):
    # The program may be started by a wrapper, and then it is no child of Tilt's. The shell is one.
    with_pid = ["sh", "-c", 'export TILT_PREPARE_TILT_PID=$PPID; exec "$@"', "sh"]
    loaded = decode_json(local(with_pid + command, dir = dir, quiet = True, echo_off = True))
    for path in loaded.get("watch", []) + [loaded["binary"]]:
        watch_file(path)
    if loaded.get("error"):
        for warning in loaded.get("warnings", []):
            warn(warning)
        fail(loaded["error"])
    return loaded

def _include_user_files(dir):
    folder = os.path.join(dir, "tilt.d")
    watch_file(folder)
    paths = sorted(listdir(folder)) if os.path.exists(folder) else []
    paths = [path for path in paths if not os.path.basename(path).startswith(".") and not path.endswith("~")]
    for path in paths:
        include(path)
    return paths

def _declare(program, dir, resource, epoch):
    name = resource["name"]
    env = {"TILT_PREPARE_RESOURCE": name, "TILT_PREPARE_DIGEST": resource.get("digest", "")}
    common = dict(
        labels = resource.get("labels", []),
        resource_deps = resource.get("after", []),
        links = [link(each["url"], each["name"]) for each in resource.get("links", [])],
        trigger_mode = TRIGGER_MODE_MANUAL if resource.get("manual") else TRIGGER_MODE_AUTO,
        auto_init = not resource.get("on_demand"),
    )
    image = resource.get("image")
    if image:
        _declare_image(program, dir, image, epoch)

    if "delete" in resource:
        k8s_custom_deploy(
            name,
            apply_cmd = program + resource["update"],
            apply_dir = dir,
            apply_env = env,
            delete_cmd = program + resource["delete"],
            delete_dir = dir,
            delete_env = {"TILT_PREPARE_RESOURCE": name},
            deps = resource.get("watch", []),
            image_deps = [image["ref"]] if image else [],
        )
        k8s_resource(
            name,
            pod_readiness = "wait" if resource.get("wait_for_pods") else "ignore",
            port_forwards = [
                port_forward(each["local"], each["container"], name = each.get("name", ""), host = "127.0.0.1")
                for each in resource.get("port_forwards", [])
            ],
            **common
        )
    else:
        common.update(deps = resource.get("watch", []), ignore = resource.get("ignore", []), allow_parallel = True)
        if "serve" in resource:
            # The probe waits for as long as the command stays ready, so it has the longest timeout that Tilt takes.
            # Its first two failures come at once, so five let a restart of two seconds pass without a change of colour.
            # See https://github.com/tilt-dev/tilt/blob/v0.36.3/vendor/github.com/tilt-dev/probe/pkg/probe/worker.go#L130
            ready = exec_action(resource["probe"])
            common.update(
                serve_cmd = program + resource["serve"],
                serve_dir = dir,
                serve_env = env,
                readiness_probe = probe(period_secs = 1, timeout_secs = 2147483647, failure_threshold = 5, exec = ready),
            )
        else:
            common.update(cmd = program + resource["update"], dir = dir, env = env)
        local_resource(name, **common)

    for button in resource.get("buttons", []):
        _declare_button(program, dir, name, button)

def _declare_image(program, dir, image, epoch):
    live_update = [sync(image["sync_from"], image["sync_to"]), run(image["reload"])]

    # This ignores nothing. It makes Tilt watch the context anew after .tiltbuild was deleted, which loses the watch.
    # See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/watch/watcher_naive.go#L144
    ignore = [epoch]
    build = image.get("build") or k8s_context().startswith("kind-") and image.get("build_for_kind")
    if build:
        # Tilt itself would tag each such image by the time, and so replace the pod on each start.
        # See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/build/custom_builder.go#L69
        name_file = image["dockerfile"] + ".name"
        custom_build(
            image["ref"],
            program + build + ["--name-file=" + name_file],
            outputs_image_ref_to = name_file,
            dir = dir,
            deps = [image["context"], image["dockerfile"]],
            ignore = ignore,
            skips_local_docker = True,
            live_update = live_update,
        )
    else:
        proxies = {name: os.getenv(name) for name in ["http_proxy", "https_proxy", "no_proxy"] if os.getenv(name)}
        docker_build(
            image["ref"],
            image["context"],
            dockerfile = image["dockerfile"],
            build_args = proxies,
            ignore = ignore,
            live_update = live_update,
        )

def _declare_button(program, dir, resource_name, button):
    v1alpha1.ui_button(
        name = button["name"],
        location = {"component_type": "Resource", "component_id": resource_name},
        text = button["text"],
        icon_name = button["icon"],
        requires_confirmation = button.get("confirm", False),
        inputs = [
            v1alpha1.ui_input_spec(
                name = each["name"],
                label = each["label"],
                text = v1alpha1.ui_text_input_spec(placeholder = each.get("placeholder", "")),
            )
            for each in button.get("inputs", [])
        ],
    )
    v1alpha1.cmd(
        name = "button-" + button["name"],
        annotations = {"tilt.dev/resource": resource_name, "tilt.dev/log-span-id": "button:" + button["name"]},
        args = program + button["command"],
        env = ["TILT_PREPARE_RESOURCE=" + resource_name],
        dir = dir,
        start_on = v1alpha1.start_on_spec(ui_buttons = [button["name"]]),
    )
