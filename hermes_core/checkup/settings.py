"""Checks that what the config names is really there, and that the last update finished."""

from hermes_core import config, files, terminal
from hermes_core.backups import contents
from hermes_core.checkup.findings import Findings
from hermes_core.errors import Failure, cause
from hermes_core.home import Home
from hermes_core.plugins import providers
from hermes_core.plugins.providers import Found
from hermes_core.updating import journal


def check_provider(home: Home, findings: Findings) -> None:
    try:
        settings = config.load(home)
        name = providers.configured(settings)
        found = providers.locate(home, name, settings) if name else None
    except (Failure, OSError) as error:
        terminal.fail(f"The memory provider could not be checked ({home.label}): {cause(error)}")
        findings.issues.append(f"The memory provider could not be checked — {cause(error)}")
        return
    terminal.say(status_line(home, name, found))
    if name and found is Found.DISABLED:
        findings.issues.append(
            f"Memory provider '{name}' is disabled. Run `{home.command('plugins', 'enable', name)}`."
        )
    elif found is Found.INCOMPATIBLE:
        findings.issues.append(
            f"Memory provider '{name}' does not run on this version. {providers.choose_another(home)}"
        )
    elif name and found is Found.NOWHERE:
        from hermes_core.plugins import migration

        problem = migration.obstacle(home, name) or f"is not installed. Run `{migration.install_command(home, name)}`."
        findings.issues.append(f"Memory provider '{name}' {problem}")


def status_line(home: Home, name: str | None, found: Found | None) -> str:
    if found is None:
        return f"✓ Built-in memory active ({home.label})"
    if found is Found.UNKNOWN:
        return f"→ {name} provider cannot be looked up without a checkout at {home.checkout} ({home.label})"
    return (
        f"✓ {name} provider active ({home.label})" if found.active else f"⚠ {name} plugin {found.value} ({home.label})"
    )


def check_links(home: Home, findings: Findings) -> None:
    for name in contents.STATE:
        if name != "state.db" and files.is_dangling(home.path / name):
            terminal.fail(f"{name} is a link to {(home.path / name).readlink()}, where there is nothing ({home.label})")
            findings.issues.append(f"{name} leads nowhere — put back what the link leads to, or remove the link")


def check_update(home: Home, findings: Findings) -> None:
    if files.exists(home.root / journal.NAME):
        terminal.say("⚠ An update is running, or did not finish")
        findings.issues.append(f"Unfinished update — unless one is running, run '{home.command('update')}'")
