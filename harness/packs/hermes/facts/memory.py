"""Facts about memory providers, plugins and settings."""

import re
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence
from harness.packs.hermes import install
from harness.state.documents import parse_document, setting


class Works(Fact):
    """Whichever memory is configured, the built-in one included, would load."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        name = install.configured_provider(scene.home)
        return {"name": name, "dead": name and install.why_provider_is_dead(scene.world, scene.home, name)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return f"the provider {evidence['name']} cannot load: {evidence['dead']}" if evidence["dead"] else None


class BuiltIn(Works):
    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return f"the configured provider is {evidence['name']}" if evidence["name"] else None


class Active(Works):
    """A provider, `{provider}` if that is given, is configured and would load."""

    takes = ("provider",)

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if not evidence["name"] or values.get("provider", evidence["name"]) != evidence["name"]:
            return f"the configured provider is {evidence['name'] or 'none'}"
        return super().contradiction(values, evidence)


class StillMissing(Works):
    takes = ("provider",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {**super().observe(scene, values, memo), "is_visible": bool(scene.world.checkout)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if values.get("provider", evidence["name"]) != evidence["name"]:
            return f"the configured provider is {evidence['name'] or 'none'}"
        return "the provider is there" if evidence["is_visible"] and not evidence["dead"] else None


class Missing(StillMissing):
    """The provider is missing, or was when the command began."""

    def begin(self, scene: Scene) -> Evidence:
        return super().observe(scene, {}, None)

    def observe(self, scene: Scene, values: Values, memo: Evidence) -> Evidence:
        now = self.begin(scene)
        return {**now, "dead": now["dead"] or memo["dead"]}


class PluginInstalled(Fact):
    """The home has `{plugin}`, with its dependencies, and at `{version}` if that is given."""

    takes = ("version",)
    needs = ("plugin",)
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        manifest, checkout = scene.home / "plugins" / values["plugin"] / "plugin.yaml", scene.world.checkout
        if not manifest.is_file():
            return {"wrong": "the home has no such plugin"}
        version = str(setting(manifest, "version") or "-")
        if values.get("version", version) != version:
            return {"wrong": f"its version is {version}"}
        if checkout is None:
            return {"wrong": ""}
        unmet = install.unmet(checkout, install.dependencies_of(manifest.parent))
        return {"wrong": next(unmet, "") or install.version_clash(checkout, manifest.parent)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["wrong"]) or None


class PluginEnabled(Fact):
    needs = ("plugin",)
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {key: setting(scene.home / "config.yaml", f"plugins.{key}") or [] for key in ("enabled", "disabled")}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if values["plugin"] in evidence["disabled"]:
            return "it is in plugins.disabled"
        return None if values["plugin"] in evidence["enabled"] else "it is not in plugins.enabled"


class CatalogStatus(Fact):
    """`{provider}` is `listed`, `missing` or `kill-listed`."""

    needs = ("provider", "status")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"status": install.catalog_status(install.checkout_of(scene.world), values["provider"])}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return None if values["status"] == evidence["status"] else f"in the catalog it is {evidence['status']}"


def _value_at(value: object, key: str) -> object:
    """Returns the value at a dotted key, in which a name may have dots of its own."""
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, part in sorted(parts, key=lambda each: -len(str(each[0]))):
        if f"{key}.".startswith(f"{name}."):
            return part if key == str(name) else _value_at(part, key.removeprefix(f"{name}."))
    return None


class HasSetting(Fact):
    """`{key}` in `config.yaml` has `{value}`. An item of a list is `name[0]` or `name.0`."""

    needs = ("key", "value")
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        path = scene.home / "config.yaml"
        settings = parse_document(path.read_bytes()) if path.is_file() else None
        return {"value": _value_at(settings, re.sub(r"\[(\d+)\]", r".\1", values["key"]))}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["value"] in (values["value"], parse_document(values["value"].encode())):
            return None
        return f"{values['key']} is {evidence['value']!r}"


FACTS = {
    "memory-works": Works(),
    "built-in-memory": BuiltIn(),
    "provider-active": Active(),
    "provider-missing": Missing(),
    "provider-still-missing": StillMissing(),
    "plugin-installed": PluginInstalled(),
    "plugin-enabled": PluginEnabled(),
    "catalog-status": CatalogStatus(),
    "setting": HasSetting(),
}
