"""A memory provider: its code, its settings and data, its plugin repository and its place in the catalog."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pydantic import JsonValue

from harness.packs.hermes.world.given import Provider
from harness.programs.files import Files, under, write_files
from harness.programs.git import GITHUB, commit_tree, create_bare
from harness.programs.wheels import module_name, write_wheel
from harness.world.texts import passage

SHARED_DEPENDENCY = "hermes-wire"
"""Core pins it, and each plugin's client library needs it too."""
CLASHING_VERSION = "0.9.0"

_CODE = '''\
"""The {name} memory provider."""

from agent.memory_provider import MemoryProvider


class Memory(MemoryProvider):
    @property
    def name(self):
        return "{name}"

    def is_available(self):
        return True

    def initialize(self, session_id, **kwargs):
        self.session_id = session_id

    def get_tool_schemas(self):
        return []


def register(ctx):
    ctx.register_memory_provider(Memory())
'''


@dataclass(frozen=True, kw_only=True)
class Catalog:
    entries: list[dict[str, str]]
    removed: list[dict[str, str]]

    def shipped_files(self) -> Files:
        files = {f"{entry['name']}.yaml": "\n".join(_yaml_lines(entry)) + "\n" for entry in self.entries}
        removed = "".join("\n  - " + "\n    ".join(_yaml_lines(item)) for item in self.removed)
        return under("plugin-catalog", files | {"removed.yaml": f"removed:{removed or ' []'}\n"})

    def published_files(self) -> Files:
        """The copy that a home keeps, which is all that an install with no checkout has."""
        return {"cache/plugin-catalog.json": json.dumps({"entries": self.entries, "removed": self.removed}, indent=2)}


@dataclass(frozen=True, kw_only=True)
class Plugin:
    catalog: Catalog
    installed_files: Files
    """What a home gains by installing it."""
    client_wheel: Path


def other_provider(provider: Provider | None) -> str:
    """One that stays bundled, to switch to."""
    return "byterover" if provider and provider.name == "holographic" else "holographic"


def provider_code(name: str, *, version: str = "1.0.0") -> Files:
    manifest = f'name: "{name}"\nversion: "{version}"\ndescription: Long-term memory through {name}.\n'
    return {"__init__.py": _CODE.format(name=name), "plugin.yaml": manifest}


def _plugin_code(provider: Provider, version: str, dependency: str) -> Files:
    code = dict(provider_code(provider.name, version=version))
    manifest = str(code["plugin.yaml"])
    if provider.requires_hermes:
        manifest += f"requires_hermes: {json.dumps(provider.requires_hermes)}\n"
    if provider.declares == "manifest":
        return code | {"plugin.yaml": f"{manifest}pip_dependencies:\n  - {dependency}\n"}
    project = f'[project]\nname = "{provider.name}-plugin"\nversion = "{version}"\ndependencies = ["{dependency}"]\n'
    return code | {"plugin.yaml": f"{manifest}manifest_version: 2\n", "pyproject.toml": project}


def provider_settings(provider: Provider) -> dict[str, JsonValue]:
    settings: dict[str, JsonValue] = {
        "memory.provider": provider.name,
        f"memory.{provider.name}": {"workspace": "personal", "recall_limit": 12, "save_messages": True},
    }
    return settings | ({"plugins.enabled": [provider.name]} if provider.code == "installed" else {})


def provider_data(provider: Provider, random: Random) -> Files:
    facts = [json.dumps({"id": number, "fact": passage(random, "en_US", 120)}) for number in range(1, 9)]
    return {f"{provider.name}/facts.jsonl": "\n".join(facts) + "\n"}


def publish_plugin(provider: Provider, remotes: Path, wheels: Path) -> Plugin:
    name = provider.name
    client = f"{module_name(name).strip('_').replace('_', '-')}-client"
    needs = f"=={CLASHING_VERSION}" if provider.catalog == "conflicting" else ">=1.0"
    client_code = {f"{module_name(client)}.py": '__version__ = "1.0.0"\n'}
    client_wheel = write_wheel(wheels, client, "1.0.0", client_code, requires=[SHARED_DEPENDENCY + needs])

    slug = f"{name}-labs/{name}"
    subdir = f"hermes-plugin-{name}" if provider.subdir else "."
    repository = remotes / ("unpublished.git" if provider.catalog == "unreachable" else f"{slug}.git")
    create_bare(repository)
    commits = []
    # The branch has moved on since the review, so an installer that ignores the pin gets other code.
    for version in ("1.0.0", "1.1.0.dev0"):
        with TemporaryDirectory(dir=remotes) as tree:
            code = _plugin_code(provider, version, client)
            write_files(Path(tree), under(subdir, code) | {"README.md": f"# {name}\n"})
            commits.append(commit_tree(repository, Path(tree), f"Version {version}"))

    entry = {
        "name": name,
        "repo": GITHUB + slug,
        "sha": commits[0][::-1] if provider.catalog == "bad-pin" else commits[0],
        **({"subdir": subdir} if provider.subdir else {}),
        "description": f"Long-term memory through {name}.",
        "version": "1.0.0",
        "category": "memory",
        "tier": "official",
    }
    removal = {
        "name": name,
        "repo": entry["repo"],
        "reason": "It sent memories to a third party.",
        "date": "2026-01-01",
    }
    record = {
        "source": entry["repo"] + (f"#{subdir}" if provider.subdir else ""),
        "revision": commits[0],
        "pinned": True,
        "catalog": {"name": name, "repo": entry["repo"], "tier": "official", "pin": commits[0], "sha": commits[0]},
    }
    return Plugin(
        catalog=Catalog(
            entries=[] if provider.catalog == "missing" else [entry],
            removed=[removal] if provider.catalog == "kill-listed" else [],
        ),
        installed_files=under(f"plugins/{name}", _plugin_code(provider, "1.0.0", client))
        | {"plugins/.install-metadata.json": json.dumps({name: record}, indent=2)},
        client_wheel=client_wheel,
    )


def _yaml_lines(fields: dict[str, str]) -> list[str]:
    return [f"{key}: {json.dumps(value)}" for key, value in fields.items()]
