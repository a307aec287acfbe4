import ast
import os
import stat
from functools import reduce
from operator import getitem

import pytest
from ruamel.yaml import YAML

from hermes_core import config
from hermes_core.errors import Failure
from hermes_core.home import Home
from tests.reference.driving import finish

TEXT = "# Mine.\nzebra: 'quoted'  # first\n\nmemory:\n    provider: old\nlist:\n- 010\n- yes\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_set_changes_one_value_and_nothing_else(hermes, mark, newline):
    original = (mark + TEXT).replace("\n", newline).encode()
    hermes.config.write_bytes(original)
    hermes("config", "set", "memory.provider", "new").says()
    assert hermes.config.read_bytes() == original.replace(b"old", b"new")
    assert hermes("config", "get", "memory.provider") == (0, "new\n")


@pytest.mark.parametrize(
    ("typed", "written"), [("Off", "false"), ("12", "12"), ("1.10", '"1.10"'), ("1:30", '"1:30"'), ("null", '"null"')]
)
def test_values_mean_the_same_to_every_yaml_reader(hermes, typed, written):
    hermes.config.write_text("# Only a comment.")
    hermes("config", "set", "key", typed).says()
    assert hermes.config.read_text().replace("'", '"') == f"# Only a comment.\nkey: {written}\n"


@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        ("# Top.\n\n--- # Start.\n# A.\na: 1\n", "a", 2, "# Top.\n\n--- # Start.\n# A.\na: 2\n"),
        ("%YAML 1.1\n# Top.\n---\na: 1\n...\n# End.\n", "b", 2, "%YAML 1.1\n# Top.\n---\na: 1\nb: 2\n...\n# End.\n"),
        ("# Top.\n---\n", "a", 1, "# Top.\n---\na: 1\n"),
        ("a:\n  b: 1\n# C.\nc: 2\n", "a", None, "# C.\nc: 2\n"),
        ("a:\n  b: 1\n\n# C.\nc: 2\n", "a.b", None, "a: {}\n\n# C.\nc: 2\n"),
        ("a:\n  b: 1\n\n# C.\nc: 2\n", "a.d", 3, "a:\n  b: 1\n  d: 3\n\n# C.\nc: 2\n"),
        ("a:\n- x\n# Y.\n- y\n# B.\nb: 1\n", "a[0]", None, "a:\n# Y.\n- y\n# B.\nb: 1\n"),
        ("a:\n  # 1\n  k: 1\nb:\n  k: 1\n# 1\nc: 1\n", "b", None, "a:\n  # 1\n  k: 1\n# 1\nc: 1\n"),
        ("a:  # A.\n  # B.\n  b: 1  # Gone.\nc: 2\n", "a.b", None, "a: {}  # A.\n  # B.\nc: 2\n"),
        ("a: |\n  # Text.\n\n  More.\n# B.\nb: 1\n", "a", None, "# B.\nb: 1\n"),
        ("a: |\n  # Text.\n\n# B.\nb: 1\n", "b", 2, "a: |\n  # Text.\n\n# B.\nb: 2\n"),
        ("a: |\n  Text.\nb:\n  # C.\n  c: 1\nd: 1\n", "b", None, "a: |\n  Text.\n# C.\nd: 1\n"),
        ("a: [\n  x,  # X.\n  # Y.\n  y,\n]\nb: 1\n", "b", 2, "a: [\n  x,  # X.\n  # Y.\n  y,\n]\nb: 2\n"),
        ("a: [\n  '1',  # X.\n  y\n]  # A.\n", "a[0]", 1, "# X.\na: [1, y]  # A.\n"),
        ("a:\n  # Above.\n  x  # Beside.\nb: 1\n", "b", 2, "a:\n  # Above.\n  x  # Beside.\nb: 2\n"),
        ("a:\n  b: 1\n# End.\n", "a.c", 2, "a:\n  b: 1\n  c: 2\n# End.\n"),
    ],
)
def test_comments_stay_where_they_were(tmp_path, before, key, value, after):
    home = Home(tmp_path, "default")
    config.path(home).write_text(before)
    with config.editing(home) as settings:
        if value is None:
            config.remove(settings, key)
        else:
            config.put(settings, key, value)
    assert config.path(home).read_text() == after


def test_a_saved_file_keeps_its_mode_and_links(hermes):
    real, twin = hermes.scratch / "dotfiles.yaml", hermes.scratch / "twin.yaml"
    hermes.config.rename(real)
    hermes.config.symlink_to(real)
    real.chmod(0o640)
    hermes("config", "set", "a", "1").says()
    os.link(real, twin)
    hermes("config", "set", "b", "2").says()
    assert hermes.config.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert twin.read_text().endswith("a: 1\nb: 2\n")
    assert sorted(os.listdir(hermes.scratch)) == [real.name, twin.name]


def test_edits_made_at_once_all_land(hermes):
    for process in [hermes.start("config", "set", f"key{number}", "1") for number in range(4)]:
        finish(process).says()
    assert hermes.config.read_text().count("\nkey") == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a: 1\n\tb: 2\n", "line 2: not valid YAML"),
        (b"a: secret\na: secret\n", "line 2: not valid YAML: found duplicate key"),
        (b"- a\n", "keys with values"),
        ("a: é".encode("utf-16"), "not UTF-8"),
        (b"a: " + b"[" * 200 + b"]" * 200, "nested deeper"),
        pytest.param(b"a: " + b"[" * 50_000, "nested deeper", marks=pytest.mark.nightly),
        (b"a: &a [*a]", "nested deeper"),
        (ALIASES.encode(), "expands to more"),
        (b"#" * 300_000, "larger than the limit"),
    ],
    ids=["tab", "repeated", "list", "utf-16", "deep", "past-the-stack", "cycle", "aliases", "large"],
)
def test_a_bad_config_is_named_and_never_overwritten(hermes, text, cause):
    hermes.config.write_bytes(text)
    assert "secret" not in hermes("config", "set", "b", "1").says("config.yaml", cause, status=1).output
    assert hermes.config.read_bytes() == text


def test_a_bad_config_stops_neither_the_agent_nor_a_backup(hermes):
    hermes.config.write_text("a: [")
    hermes("agent", "init").says("not valid YAML")
    hermes("backup", "--quick").says("State snapshot created")
    hermes("doctor").says("not valid YAML", status=1)


def test_set_never_replaces_a_section_and_get_knows_what_is_unset(hermes):
    hermes("config", "set", "model", "x").says("would be lost", status=1)
    hermes("config", "set", "_config_version.x", "1").says("not a section", status=1)
    hermes("config", "get", "no.such").says("Config key not set: no.such", status=1)


def test_dump_is_plain_text_without_secrets(make):
    hermes = make(origin="unchanged", provider={"code": "gone"}, config={"memory.honcho.api_key": "synthetic-1"})
    output = hermes("dump").says("honcho (not found)", "sessions").output
    assert "synthetic" not in output and "\x1b" not in output


def test_usage_and_profiles(hermes):
    hermes("--version").says("hermes-core ")
    hermes("snapshot", "restore", "--help").says("example: hermes-core snapshot restore")
    assert hermes("frobnicate").status == 2
    hermes("-p", "absent", "doctor").says("does not exist", status=1)
    hermes("-p", "../x", "doctor").says("not a profile name", status=1)


SHARED = """\
a: &x  # The first.
  k: 1  # Mine.
  inner: &i {n: 1}
  items: [{url: old}]
b: *x
c:
  <<: *x
  own: 1
d: [*i, *i]
models: {gpt-4.1: {n: 1}, 7: seven}
"""


@pytest.mark.parametrize(
    ("key", "path"),
    [
        ("b.k", ["b", "k"]),
        ("a.k", ["a", "k"]),
        ("a.new", ["a", "new"]),
        ("c.k", ["c", "k"]),
        ("c.inner.n", ["c", "inner", "n"]),
        ("a.inner.n", ["a", "inner", "n"]),
        ("d[1].n", ["d", 1, "n"]),
        ("b.items[0].url", ["b", "items", 0, "url"]),
        ("a.items.0.url", ["a", "items", 0, "url"]),
        ("models.gpt-4.1.n", ["models", "gpt-4.1", "n"]),
        ("models.7", ["models", 7]),
    ],
)
def test_only_the_named_key_changes(tmp_path, key, path):
    def plain(text):
        return ast.literal_eval(repr(YAML(typ="safe", pure=True).load(text)))

    home, wanted = Home(tmp_path, "default"), plain(SHARED)
    config.path(home).write_text(SHARED)
    reduce(getitem, path[:-1], wanted)[path[-1]] = 2
    with config.editing(home) as settings:
        config.put(settings, key, 2)
    text = config.path(home).read_text()
    assert (plain(text), config.get(config.load(home), key)) == (wanted, 2)
    assert text.count("# Mine.") == text.count("# The first.") == 1


@pytest.mark.parametrize("key", ["d[2]", "d[-1]", "d.x", "a[0]", "none[0].url", "d[", "a..k", "a.k ", "[0]", "d[0]"])
def test_a_key_that_names_no_single_setting_is_refused(key):
    with pytest.raises(Failure):
        config.put(YAML().load(SHARED), key, 2)


def test_enabling_a_plugin_leaves_a_list_that_shares_its_items(hermes):
    hermes.config.write_text("mine: &x [clock]\nplugins:\n  disabled: *x\n")
    hermes("plugins", "enable", "clock").says()
    wanted = {"mine": ["clock"], "plugins": {"disabled": [], "enabled": ["clock"]}}
    assert YAML(typ="safe").load(hermes.config) == wanted
