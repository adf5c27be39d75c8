# -*- mode: Python -*-
# For `tilt up` in this checkout, and for other repos to load: see docs/reference/setup.md.

_checkout = os.path.dirname(__file__)

def tilt_prepare(settings_file = "", tools = []):
    """Builds tilt-prepare if its source has changed, and declares the resources of the main Tiltfile's folder."""

    # Tilt refuses local() until the context is allowed. The binary judges it before any resource is declared.
    allow_k8s_contexts(k8s_context())
    local(["make", "--silent", "build"], dir = _checkout, echo_off = True, quiet = True)
    binary = os.path.join(_checkout, "bin", "tilt-prepare")
    starlark = str(local([binary, "tiltfile"], dir = config.main_dir, echo_off = True, quiet = True)).strip()
    return load_dynamic(starlark)["tilt_prepare"](binary, settings_file, tools)

if config.main_path == __file__:
    _has_settings = any([os.path.exists("tilt-settings." + ending) for ending in ["yaml", "yml", "json"]])
    watch_file("tilt-settings.yaml")
    tilt_prepare(os.getenv("TILT_SETTINGS_FILE", "" if _has_settings else "tilt-settings.example.yaml"))
