"""`plugins install`, `list`, `enable` and `remove`."""

from argparse import Namespace

from hermes_core import config, edits, files, interruptions, terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown
from hermes_core.plugins import catalog, installed, installer, providers, sources


def install(home: Home, arguments: Namespace) -> int:
    interruptions.note("The plugin is either whole or absent, and its dependencies may be installed.")
    try:
        source = _source(home, arguments.source.strip())
        with installed.locked(home):
            name = installer.install(home, source, enable=arguments.enable, force=arguments.force)
    except (Failure, OSError) as error:
        raise Failure(f"Could not install {arguments.source}: {cause(error)}") from error
    terminal.say(f"✓ Installed plugin '{name}' ({home.label})")
    _say_next_step(home, name)
    return 0


def list_all(home: Home, arguments: Namespace) -> int:
    settings, origins, names = config.load(home), installed.origins(home), installed.names(home)
    for name in names:
        try:
            version = installed.manifest(installed.folder(home) / name).get("version", "-")
        except Failure as error:
            version = f"({error})"
        origin = origins.get(name)
        source = origin.get("source", "") if isinstance(origin, dict) else ""
        terminal.say(f"{name:<24}  {_status(settings, name):<11}  {version}  {source}".rstrip())
    if not names:
        terminal.say("No plugins installed.")
    return 0


def enable(home: Home, arguments: Namespace) -> int:
    name = arguments.name
    with edits.locked(home):
        # A bundled provider has no folder in the home, but can be on the disabled list.
        if name not in config.get_list(config.load(home), "plugins.disabled"):
            installed.require(home, name)
        installed.enable(home, name)
    terminal.say(f"✓ Enabled plugin '{name}' ({home.label})")
    _say_next_step(home, name)
    return 0


def remove(home: Home, arguments: Namespace) -> int:
    name = arguments.name
    installed.require(home, name)
    interruptions.note("The plugin may be out of the config, and its folder still in place.")
    with installed.locked(home), edits.locked(home):
        installed.require(home, name)  # Another command may have removed it while we waited.
        # The config goes first. Were it left naming this provider, the next start would install it again.
        with config.editing(home) as settings:
            installed.unlist(settings, "plugins.enabled", name)
            bundled = files.exists(home.checkout / "plugins" / "memory" / name)
            if was_provider := providers.configured(settings) == name and not bundled:
                config.put(settings, "memory.provider", "")
        if was_provider:
            terminal.say(f"→ memory.provider is cleared, so the built-in memory is in use; memory.{name} is unchanged")
        installed.record_origin(home, name, None)
        kept = installed.retire(home, name)  # This comes last: until then, running the command again finishes it.
    terminal.say(f"✓ Removed plugin '{name}' ({home.label}); its folder is kept in {shown(kept)}")
    return 0


def activation_command(home: Home, name: str) -> str:
    """Returns the command that activates the plugin.

    A memory provider has its own key, and is not on the enabled list.
    """
    return home.command("config", "set", "memory.provider", name)


def _source(home: Home, text: str) -> sources.Source:
    name = text.lower()
    if not catalog.NAME.fullmatch(name):
        return sources.parse(text)
    catalog.refuse_if_removed(home, name)
    if source := catalog.find(home, name):
        return source
    if not files.is_folder(home.checkout):
        raise Failure(f"there is no checkout at {home.checkout}, hence no catalog; give owner/repo or a git URL")
    raise Failure("it is not in the plugin catalog; give owner/repo or a git URL")


def _status(settings: config.Settings, name: str) -> str:
    if name in config.get_list(settings, "plugins.disabled"):
        return "disabled"
    return "enabled" if name in config.get_list(settings, "plugins.enabled") else "not enabled"


def _say_next_step(home: Home, name: str) -> None:
    settings = config.load(home)
    status, is_provider = _status(settings, name), providers.is_provider(installed.folder(home) / name)
    if status == "disabled" or (status != "enabled" and not is_provider):
        terminal.say(f"→ To enable it, run `{home.command('plugins', 'enable', name)}`.")
    if is_provider and providers.configured(settings) != name:
        terminal.say(f"→ To use it as the memory provider, run `{activation_command(home, name)}`.")
