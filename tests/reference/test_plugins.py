import json
import os

import pytest

from harness.programs.wheels import write_wheel
from hermes_core.errors import Failure
from hermes_core.plugins import sources
from tests.reference.driving import tree

MIGRATED = "Memory provider 'honcho' moved out of core — installed its plugin from the catalog"


@pytest.fixture
def gone(make):
    return make(origin="unchanged", provider={"code": "gone", "subdir": True})


def publish(hermes, files, links=()):
    repository = hermes.world.folder / "remotes/me/tools.git"
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    for name, target in links:
        (repository / name).symlink_to(target)
    for command in ("init -q", "add .", "commit -qm first"):
        hermes.git(*command.split(), folder=repository)


def plugins(hermes):
    folder = hermes.root / "plugins"
    return [name for name in os.listdir(folder) if not name.startswith(".install")] if folder.exists() else []


def test_update_migrates_every_profile_at_the_pin_and_within_cores_pins(make):
    hermes = make(origin="ahead", profiles=["work"], provider={"code": "removed-by-update", "subdir": True})
    config, data = hermes.config.read_text(), tree(hermes.root / "honcho")
    assert hermes("update").says("Update complete!").output.count(MIGRATED) == 2
    for home in hermes.world.homes.values():
        assert 'version: "1.0.0"' in (home / "plugins/honcho/plugin.yaml").read_text()
        assert json.loads((home / "plugins/.install-metadata.json").read_text())["honcho"]["pinned"]
    assert hermes.config.read_text() == config + "plugins:\n  enabled:\n    - honcho\n"
    assert tree(hermes.root / "honcho") == data
    packages = [path.name for path in hermes.world.checkout.glob("venv/lib/*/site-packages/*.dist-info")]
    assert "honcho_client-1.0.0.dist-info" in packages and "hermes_wire-2.0.0.dist-info" not in packages


def test_agent_init_migrates_each_home_and_a_second_start_does_nothing(make):
    hermes = make(origin="unchanged", profiles=["work"], provider={"code": "gone"})
    assert hermes("agent", "init", "--all-profiles").says().output.count(MIGRATED) == 2
    before = tree(hermes.root)
    assert "moved" not in hermes("agent", "init", "--all-profiles").says("honcho provider active").output
    assert tree(hermes.root) == before


@pytest.mark.parametrize(
    ("catalog", "cause", "remedy"),
    [
        ("missing", "not in the plugin catalog", "config"),
        ("kill-listed", "blocked from installation", "config"),
        ("unreachable", "git fetch failed", "plugins"),
        ("bad-pin", "git fetch failed", "plugins"),
        ("conflicting", "uv failed", "config"),
    ],
)
def test_a_failed_migration_is_reported_and_leaves_nothing_behind(make, catalog, cause, remedy):
    hermes = make(origin="unchanged", provider={"code": "gone", "catalog": catalog})
    config = hermes.config.read_bytes()
    advice = hermes("update").says(cause, "Already up to date!").advice
    assert (advice[0], plugins(hermes), hermes.config.read_bytes()) == (remedy, [], config)
    if remedy == "config":
        hermes(*advice).says()
        hermes("doctor").says("Built-in memory active")


@pytest.mark.parametrize(
    ("hook", "off"), [("update", "false"), pytest.param("agent init", "No", marks=pytest.mark.nightly)]
)
def test_lazy_installs_off_is_honoured_and_the_printed_command_works(gone, hook, off):
    gone.config.write_text(gone.config.read_text().replace("installs: true", f"installs: {off}"))
    advice = gone(*hook.split()).says("security.allow_lazy_installs is off").advice
    assert plugins(gone) == []
    gone(*advice).says("Installed plugin 'honcho'")
    gone("doctor").says("honcho provider active")


def test_a_provider_from_an_entry_point_resolves(gone):
    [site] = gone.world.checkout.glob("venv/lib/*/site-packages")
    (site / "x-1.dist-info").mkdir()
    (site / "x-1.dist-info/entry_points.txt").write_text("[hermes_agent.memory_providers]\nhoncho = x:register\n")
    gone("agent", "init").says("honcho provider active")
    assert plugins(gone) == []


def test_a_disabled_provider_is_reported_and_not_installed(gone):
    gone.config.write_text(gone.config.read_text() + "plugins:\n  disabled: [honcho]\n")
    gone("agent", "init").says("honcho plugin disabled")
    assert plugins(gone) == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("removed.yaml", "removed: [", "not valid YAML"),
        ("removed.yaml", "removed: honcho", "must be a list"),
        ("removed.yaml", "remved: []", "must be a list"),
        ("removed.yaml", "removed:\n- {name: x, repo: 'https://GitHub.com/Honcho-Labs/honcho.git/'}", "blocked"),
        ("honcho.yaml", "", "'name' must be"),
        ("honcho.yaml", "name: honcho\nrepo: file:///x\n", "https://"),
        ("honcho.yaml", "name: honcho\nrepo: https://github.com/a/b\nsha: main\n", "40 hex"),
    ],
)
def test_a_bad_catalog_installs_nothing(gone, name, text, cause):
    (gone.world.checkout / "plugin-catalog" / name).write_text(text)
    gone("plugins", "install", "honcho").says(cause, status=1)
    assert plugins(gone) == []


def test_a_catalog_saved_on_windows_works(gone):
    for path in (gone.world.checkout / "plugin-catalog").iterdir():
        path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    gone("agent", "init").says(MIGRATED)


def test_the_hint_after_a_reinstall_activates_the_provider(make):
    hermes = make(origin="unchanged", provider={"code": "installed"})
    hermes("plugins", "install", "honcho").says("already exists", status=1)
    hermes("plugins", "remove", "honcho").says("memory.provider is cleared")
    assert (hermes.root / "plugins/.removed/honcho.1/__init__.py").exists()
    hermes("plugins", "list").says("No plugins installed.")
    hermes(*hermes("plugins", "install", "honcho").says().advice).says()
    hermes("doctor").says("honcho provider active")


def test_install_from_a_subdirectory_then_enable(hermes):
    publish(hermes, {"extras/clock/plugin.yaml": "version: 1.10\n", "README": ""})
    advice = hermes("plugins", "install", "me/tools#extras/clock", "--no-enable").says().advice
    assert list(tree(hermes.root / "plugins/clock")) == ["plugin.yaml"]
    hermes("plugins", "list").says("not enabled", "1.10", "https://github.com/me/tools.git#extras/clock")
    hermes(*advice).says("Enabled plugin 'clock'")
    hermes("config", "get", "plugins.enabled").says("- clock")


@pytest.mark.parametrize(
    ("subdir", "cause"),
    [
        ("../..", "leave the repository"),
        ("out", "leave the repository"),
        ("leaky", "leaves"),
        ("named", "not a plugin name"),
    ],
)
def test_a_plugin_cannot_reach_outside_its_clone(hermes, subdir, cause):
    files = {"leaky/plugin.yaml": "", "named/plugin.yaml": "name: ../escaped\n"}
    publish(hermes, files, [("out", hermes.root), ("leaky/secrets", hermes.root / ".env")])
    hermes("plugins", "install", f"me/tools#{subdir}").says(cause, status=1)
    assert plugins(hermes) == []


def test_a_killed_install_leaves_no_half_plugin(gone):
    gone.at_git("checkout", '"$git" "$@"', then="kill -9 $PPID; exit 1")
    assert gone("plugins", "install", "honcho").status == -9
    gone("plugins", "list").says("No plugins installed.")
    gone("agent", "init").says(MIGRATED)
    assert sorted(os.listdir(gone.root / "plugins")) == [".install-metadata.json", "honcho"]


@pytest.mark.parametrize(
    ("text", "url", "subdir", "revision"),
    [
        ("o/r", "https://github.com/o/r.git", "", "HEAD"),
        ("o/r/a/b", "https://github.com/o/r.git", "a/b", "HEAD"),
        ("o/r.git#a/", "https://github.com/o/r.git", "a", "HEAD"),
        ("https://example.org/r.git/a", "https://example.org/r.git", "a", "HEAD"),
        ("http://example.org/r#a", "http://example.org/r", "a", "HEAD"),
        ("git@example.org:o/r.git#a", "git@example.org:o/r.git", "a", "HEAD"),
        ("ssh://git@example.org/r.git", "ssh://git@example.org/r.git", "", "HEAD"),
        ("file:///srv/r#a", "file:///srv/r", "a", "HEAD"),
        ("https://github.com/o/r/tree/v1/a/b", "https://github.com/o/r", "a/b", "v1"),
    ],
)
def test_source_forms(text, url, subdir, revision):
    assert sources.parse(text)[:3] == (url, subdir, revision)


@pytest.mark.parametrize("text", ["", "--upload-pack=x/y", "ext::sh", "o/r#/etc"])
def test_what_is_no_source_is_refused(text):
    with pytest.raises(Failure):
        sources.parse(text)


@pytest.mark.parametrize(("year", "entries", "status"), [(2020, 0, 0), (2020, 1, 0), (2999, 1, 1)])
@pytest.mark.nightly
def test_the_newer_catalog_has_the_last_word(gone, year, entries, status):
    entry = {"name": "honcho", "repo": "https://github.com/moved/away", "sha": "0" * 40}
    (gone.root / "cache").mkdir()
    cached = {"generated_at": f"{year}-01-01T00:00:00Z", "entries": [entry] * entries}
    (gone.root / "cache/plugin-catalog.json").write_text(json.dumps(cached))
    gone("plugins", "install", "honcho").says("moved/away" if status else "Installed", status=status)


@pytest.mark.nightly
def test_dependencies_come_from_the_manifest_and_from_pyproject(gone):
    manifest = "manifest_version: 2\nrequires_hermes: '>=0.22, <1'\npip_dependencies: [honcho-client]\n"
    project = '[project]\ndependencies = ["hermes-agent>=0.20", "extra"]\n'
    write_wheel(gone.world.folder / "wheels", "extra", "1.0.0", {"extra.py": ""})
    publish(gone, {"plugin.yaml": manifest, "pyproject.toml": project})
    gone("plugins", "install", "me/tools").says("Installed")
    packages = {path.name for path in gone.world.checkout.glob("venv/lib/*/site-packages/*.py")}
    assert {"extra.py", "honcho_client.py"} <= packages


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("plugin.yaml", "requires_hermes: '>=0.23'", "requires Hermes >=0.23, and this is 0.22.5"),
        ("plugin.yaml", "requires_hermes: soon", "cannot be compared"),
        ("plugin.yaml", "manifest_version: 3", "manifest_version 3"),
        ("pyproject.toml", '[project]\ndependencies = ["Hermes_Agent[all] <0.20"]', "requires Hermes <0.20"),
        ("pyproject.toml", '[project]\ndependencies = ["--index-url=x"]', "list of requirements"),
    ],
)
@pytest.mark.nightly
def test_a_plugin_that_cannot_run_here_is_not_installed(gone, name, text, cause):
    publish(gone, {"__init__.py": "", name: text})
    gone("plugins", "install", "me/tools").says(cause, status=1)
    assert plugins(gone) == []


@pytest.mark.nightly
def test_a_provider_that_an_update_leaves_behind_is_reported(make):
    hermes = make(origin="ahead", provider={"code": "installed", "requires_hermes": "<0.22.6"})
    hermes("update").says("'honcho' does not run on this version")
    hermes("doctor").says("needs another version", status=1)
