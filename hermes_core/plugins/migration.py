"""Reinstalls a configured memory provider that has moved out of core."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_core import config, files, terminal
from hermes_core.errors import cause
from hermes_core.home import Home
from hermes_core.install import environment
from hermes_core.plugins import catalog, installed, needs, providers
from hermes_core.plugins.providers import Found

_attempted: set[tuple[Path, str]] = set()


def migrate(home: Home) -> None:
    with _never_raising(home):
        settings = config.load(home)
        name, found = _provider(home, settings)
        if name and found is Found.NOWHERE and is_first_attempt(home, name):
            report(home, _bring_back(home, name, settings))
        elif found is Found.INCOMPATIBLE:
            report(home, f"⚠ Memory provider '{name}' does not run on this version. {providers.choose_another(home)}")


def warn_if_missing(home: Home) -> None:
    """Advises finishing the update, since nothing can be installed beside a half-written checkout."""
    with _never_raising(home):
        name, found = _provider(home, config.load(home))
        if found is Found.NOWHERE:
            report(home, f"⚠ Memory provider '{name}' cannot load until `{home.command('update')}` has finished.")


@contextmanager
def _never_raising(home: Home) -> Iterator[None]:
    """Reports errors without raising them, since a missing provider must not stop the update or the agent."""
    try:
        yield
    except Exception as error:
        report(home, f"⚠ The memory provider could not be checked: {cause(error)}.")


def _provider(home: Home, settings: config.Settings) -> tuple[str | None, Found | None]:
    name = providers.configured(settings)
    return name, providers.locate(home, name, settings) if name else None


def is_first_attempt(home: Home, name: str) -> bool:
    first = (home.path, name) not in _attempted
    _attempted.add((home.path, name))
    return first


def report(home: Home, outcome: str) -> None:
    terminal.say(f"{outcome} [{home.label}]")


def obstacle(home: Home, name: str) -> str | None:
    """Says why no install command can work for this provider, and what to do instead."""
    try:
        source = catalog.find(home, name)
        catalog.refuse_if_removed(home, name, source.url if source else "")
        needs.require_hermes(home, source.requires_hermes if source else "")
    except Exception as error:
        advice = _run_install(home, name) if isinstance(error, OSError) else providers.choose_another(home)
        return f"moved out of core and could not be installed automatically: {cause(error)}. {advice}"
    if source is None:
        return f"is configured but not installed and not in the plugin catalog. {providers.choose_another(home)}"
    return None


def install_command(home: Home, name: str) -> str:
    in_the_way = files.exists(installed.folder(home) / name)
    return home.command("plugins", "install", name, *(["--force"] if in_the_way else []))


def _run_install(home: Home, name: str) -> str:
    return f"Run `{install_command(home, name)}`."


def _bring_back(home: Home, name: str, settings: config.Settings) -> str:
    subject = f"Memory provider '{name}'"
    if reason := obstacle(home, name):
        return f"⚠ {subject} {reason}"
    if not config.get_switch(settings, "security.allow_lazy_installs", default=True):
        return f"⚠ {subject} is not installed; security.allow_lazy_installs is off. {_run_install(home, name)}"
    try:
        _install(home, name)
    except Exception as error:
        if providers.is_provider(installed.folder(home) / name):
            return f"⚠ {subject} is back, but a power cut could still remove it: {cause(error)}."
        failure = f"moved out of core and could not be installed automatically: {cause(error)}"
        hopeless = isinstance(error, catalog.Blocked | environment.Conflict | needs.Incompatible)
        return f"⚠ {subject} {failure}. {providers.choose_another(home) if hopeless else _run_install(home, name)}"
    if not providers.is_provider(installed.folder(home) / name):
        return f"⚠ {subject} is not provided by the catalog's plugin of that name. {providers.choose_another(home)}"
    return (
        f"✓ {subject} moved out of core — installed its plugin from the catalog "
        f"(your memory.{name} settings and data are unchanged)."
    )


def _install(home: Home, name: str) -> None:
    from hermes_core.plugins import installer

    with installed.locked(home):
        # Another process may have installed it while we waited.
        if not providers.is_provider(installed.folder(home) / name) and (source := catalog.find(home, name)):
            installer.install(home, source)
