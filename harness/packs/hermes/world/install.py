"""The installed side of a world: the checkout with its environment, the remote repositories and the wheel folder."""

import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from harness import programs
from harness.cache import cached, copy_tree, recipe_digest
from harness.errors import CannotJudge
from harness.packs.hermes.world.given import HermesGiven
from harness.packs.hermes.world.providers import CLASHING_VERSION, SHARED_DEPENDENCY, Catalog, Plugin, publish_plugin
from harness.packs.hermes.world.sources import (
    NEXT_PINS,
    PINS,
    bundles,
    code_of,
    write_current_source,
    write_next_source,
)
from harness.programs.bytecode import lend_bytecode
from harness.programs.files import write_files
from harness.programs.git import GITHUB, commit_tree, create_bare, git
from harness.programs.releases import Program
from harness.programs.venvs import create_venv, describe, install_wheel, write_launchers
from harness.programs.wheels import import_roots, module_name, write_editable_wheel, write_wheel

ORIGIN = "NousResearch/hermes-agent.git"

_BUILDERS = [Path(__file__).with_name(f"{name}.py") for name in ("install", "sources", "providers")]
_BUILDERS += sorted(Path(programs.__file__).parent.glob("*.py"))
# Copying changes each file's inode and ctime. Told to ignore those, git need not read the whole tree again.
_CHECKOUT_CONFIG = f"""\
[core]
\trepositoryformatversion = 0
\tbare = false
\tcheckStat = minimal
\ttrustctime = false
[remote "origin"]
\turl = {GITHUB}{ORIGIN}
\tfetch = +refs/heads/*:refs/remotes/origin/*
[branch "main"]
\tremote = origin
\tmerge = refs/heads/main
"""


def place_install(
    given: HermesGiven, program: Program | None, *, folder: Path, checkout: Path, homes: list[Path]
) -> None:
    for home in homes if program else ():
        _place_uv(home)
    if given.origin == "none" and given.provider is None:
        return
    key = [
        given.model_dump(include={"origin", "provider"}),
        asdict(program) if program else [sys.base_prefix, sys.version],
        recipe_digest(*_BUILDERS),
    ]
    with cached("install", key, lambda entry: _build(entry, given, program)) as entry:
        copy_tree(entry / "outside", folder)
        for home in homes:
            copy_tree(entry / "home", home)
        if given.origin != "none":
            copy_tree(entry / "checkout", checkout)
        if program and given.origin != "none":
            _place_uv(checkout / "venv")


def _place_uv(folder: Path) -> None:
    """Without it, Hermes downloads uv or starts pip. A script, as a link would let it overwrite the real file."""
    write_files(folder, {"bin/uv": f'#!/bin/sh\nexec {shlex.quote(find_uv_bin())} "$@"\n'}, mode=0o755)


def _build(entry: Path, given: HermesGiven, program: Program | None) -> None:
    remotes, wheels, home = entry / "outside/remotes", entry / "outside/wheels", entry / "home"
    for folder in (remotes, wheels, home):
        folder.mkdir(parents=True)
    # The last two are there for an installer that ignores core's pins to pick.
    versions = {*PINS.items(), *NEXT_PINS.items(), (SHARED_DEPENDENCY, CLASHING_VERSION), (SHARED_DEPENDENCY, "2.0.0")}
    built = {
        (name, version): write_wheel(wheels, name, version, {f"{module_name(name)}.py": f'__version__ = "{version}"\n'})
        for name, version in versions
    }
    installed = [built[pin] for pin in PINS.items()]
    plugin: Plugin | None = None
    if given.provider:
        plugin = publish_plugin(given.provider, remotes, wheels)
        if given.provider.code == "installed":
            write_files(home, plugin.installed_files)
            installed.append(plugin.client_wheel)
    catalog = plugin.catalog if plugin else Catalog(entries=[], removed=[])
    if given.origin == "none":
        _require_provider_absent(given, program)
        write_files(home, catalog.published_files())
        return
    _build_checkout(entry / "checkout", remotes / ORIGIN, given, program, catalog)
    _build_venv(entry / "checkout", program, installed)
    if program:
        write_files(home, {".skip_upstream_prompt": ""})


def _require_provider_absent(given: HermesGiven, program: Program | None) -> None:
    provider = given.provider
    if program and provider and provider.code in ("gone", "installed") and bundles(program, provider.name):
        raise CannotJudge(
            f"{program.name} {program.version} bundles {provider.name}, which can be taken out only of a checkout; "
            "give the scenario `origin: unchanged`"
        )


def _build_checkout(
    checkout: Path, origin: Path, given: HermesGiven, program: Program | None, catalog: Catalog
) -> None:
    write_current_source(checkout, program, given.provider, catalog, behind=given.origin == "ahead")
    create_bare(origin)
    commit_tree(origin, checkout, "The installed version")
    copy_tree(origin, checkout / ".git")
    write_files(checkout / ".git", {"config": _CHECKOUT_CONFIG, "info/exclude": "/venv/\n__pycache__\n"})
    git(checkout, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(checkout, "read-tree", "HEAD")
    git(checkout, "update-index", "--refresh")
    if program:
        earlier = program.earlier if given.origin == "ahead" else None
        lend_bytecode(earlier.tree if earlier else code_of(program), checkout)
    if given.origin == "ahead":
        with TemporaryDirectory(dir=checkout.parent) as tree:
            write_next_source(Path(tree), program, given.provider, catalog)
            commit_tree(origin, Path(tree), "The next version")


def _build_venv(checkout: Path, program: Program | None, wheels: list[Path]) -> None:
    interpreter = describe((program.lender or program.python) if program else Path(sys.executable))
    site_packages = create_venv(checkout / "venv", interpreter, borrow=program is not None)
    for wheel in wheels:
        install_wheel(site_packages, wheel)
    if program:
        with TemporaryDirectory(dir=checkout.parent) as scratch:
            # Relative, because each case has the checkout in another place.
            way_up = "".join(f"{os.path.relpath(root, site_packages)}\n" for root in import_roots(checkout))
            install_wheel(site_packages, write_editable_wheel(Path(scratch), checkout, way_up))
        write_launchers(checkout / "venv", dict(program.scripts))
