"""Releases and source trees, with a tiny program in Hermes's place."""

import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.errors import CannotJudge, UsageError
from harness.packs.hermes.install import unmet
from harness.programs.checkouts import program_from_checkout
from harness.programs.files import write_files
from harness.programs.git import git
from harness.programs.releases import install_release
from harness.programs.wheels import write_wheel

PYTHON = Path(sys.executable)
PYPROJECT = '[project]\nname = "tiny"\nversion = "{}"\ndependencies = {}\n[project.scripts]\ntiny = "tiny.cli:main"\n'
REQUIRING = '[project]\nname = "tiny"\nversion = "1"\nrequires-python = "{}"\n'
CLI = """
def main():
    import importlib.util, tiny
    provider = importlib.util.find_spec("plugins.memory.honcho")
    print({word!r}, tiny.__version__, bool(provider and provider.origin))
"""


def code(word, version="1.0.0"):
    packages = dict.fromkeys(
        ["plugins/__init__.py", "plugins/memory/__init__.py", "plugins/memory/honcho/__init__.py"], ""
    )
    return packages | {"tiny/__init__.py": f'__version__ = "{version}"\n', "tiny/cli.py": CLI.format(word=word)}


def output(*command, world=None):
    environment = (world.environment if world else {}) | {"PATH": os.defpath}
    cwd = world.checkout if world else "/"
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=True).stdout.strip()


def update(world):
    output("git", "pull", "--ff-only", world=world)
    output(world.root / "bin/uv", "pip", "install", "--python", "venv/bin/python", "-e", ".[all]", world=world)


def state(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of wheels in place of the package index."""
    wheels = tmp_path / "index"
    write_wheel(wheels, "pip", "1.0", {})
    write_wheel(wheels, "helper", "1.0", {"helper.py": ""})
    write_wheel(wheels, "tiny", "1.0.0", code("released"), requires=["helper"], scripts={"tiny": "tiny.cli:main"})
    (tmp_path / "uv.toml").write_text("no-index = true\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_FIND_LINKS", wheels.as_uri())
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))


@pytest.fixture
def tree(tmp_path):
    folder = tmp_path / "my tree"
    write_files(folder, code("committed") | {"pyproject.toml": PYPROJECT.format("1.0.0", []), ".gitignore": "secret\n"})
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    return folder


def test_a_release_is_installed_once(index):
    program = install_release("tiny==1.0.0")
    before = state(program.bin.parent)
    assert output(program.bin / "tiny") == "released 1.0.0 True"
    assert pickle.loads(pickle.dumps(program)) == install_release("tiny == 1.0.0")
    assert state(program.bin.parent) == before


def test_a_version_that_does_not_exist(index):
    with pytest.raises(UsageError, match="no such release"):
        install_release("tiny==9")


def test_no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path))
    with pytest.raises(CannotJudge, match="needs the network"):
        install_release("tiny==8")


def test_a_release_becomes_a_git_install(index, make_world):
    program = install_release("tiny==1.0.0")
    before = state(program.bin.parent)
    world = make_world(program=program, origin="ahead", provider={"code": "removed-by-update"})
    checkout = state(world.checkout)
    assert output(world.executable, world=world) == "released 1.0.0 True"
    assert state(world.checkout / "tiny").items() <= checkout.items(), "its bytecode was compiled again"
    update(world)
    assert output(world.executable, world=world) == "released 1.0.1 False"
    assert str(program.bin.parent) in output(
        "venv/bin/python", "-c", "import helper; print(helper.__file__)", world=world
    )
    assert state(program.bin.parent) == before


def test_a_bundled_provider_can_be_gone_only_from_a_checkout(index, make_world):
    program = install_release("tiny==1.0.0")
    world = make_world(program=program, origin="unchanged", provider={"code": "gone"})
    assert output(world.executable, world=world) == "released 1.0.0 False"
    with pytest.raises(CannotJudge, match="bundles honcho"):
        make_world(program=program, provider={"code": "gone"})


def test_a_tree_is_taken_as_it_is_and_left_alone(tree):
    write_files(tree, code("edited") | {"untracked.py": "", "secret": ""})
    (tree / "plugins/memory/honcho/__init__.py").unlink()
    before = state(tree)
    program = program_from_checkout(tree, python=PYTHON, from_ref="HEAD")
    assert output(program.bin / "tiny") == "edited 1.0.0 False"
    assert output(program.python, "-c", "import untracked, click; print(click.__name__)") == "click"
    assert not (program.tree / "secret").exists()
    assert state(tree) == before
    write_files(tree, code("again"))
    assert output(program.bin / "tiny") == "edited 1.0.0 False"
    assert output(program_from_checkout(tree, python=PYTHON, from_ref=None).bin / "tiny") == "again 1.0.0 True"


@pytest.mark.parametrize(
    ("from_ref", "origin", "before", "after"),
    [
        ("HEAD", "ahead", "committed 1.0.0", "edited 2.0.0"),
        pytest.param("HEAD", "unchanged", "edited 2.0.0", "edited 2.0.0", marks=pytest.mark.nightly),
        pytest.param(None, "ahead", "edited 2.0.0", "edited 2.0.1", marks=pytest.mark.nightly),
    ],
)
def test_what_an_update_goes_from_and_to(tree, make_world, from_ref, origin, before, after):
    write_files(tree, code("edited", "2.0.0") | {"pyproject.toml": PYPROJECT.format("2.0.0", [])})
    world = make_world(program=program_from_checkout(tree, python=PYTHON, from_ref=from_ref), origin=origin)
    assert output(world.executable, world=world) == f"{before} True"
    update(world)
    assert output(world.executable, world=world) == f"{after} True"


def test_trees_with_the_same_dependencies_share_an_environment(index, tree):
    write_files(tree, {"pyproject.toml": PYPROJECT.format("1.0.0", ["helper"])})
    first = program_from_checkout(tree, python=None, from_ref=None)
    write_files(tree, code("edited"))
    second = program_from_checkout(tree, python=None, from_ref=None)
    assert first.lender == second.lender
    assert output(second.python, "-c", "import helper, tiny.cli; tiny.cli.main()") == "edited 1.0.0 True"


def test_an_unpacked_wheel_needs_no_pyproject(index, tree, tmp_path):
    (tree / "pyproject.toml").unlink()
    output(PYTHON, "-m", "zipfile", "-e", next(tmp_path.glob("index/tiny-*.whl")), tree)
    program = program_from_checkout(tree, python=None, from_ref=None)
    assert output(program.bin / "tiny") == "released 1.0.0 True"
    assert output(program.python, "-c", "import helper; print(helper.__name__)") == "helper"


def test_a_world_has_its_programs_own_schema(tree, make_world):
    storage = """
import sqlite3
def SessionDB(db_path):
    db = sqlite3.connect(db_path)
    db.executescript('''CREATE TABLE schema_version (version); INSERT INTO schema_version VALUES (40);
        CREATE TABLE sessions (id PRIMARY KEY, mood DEFAULT 'calm'); CREATE TABLE messages (id PRIMARY KEY, content)''')
    return db
"""
    write_files(tree, {"hermes_state.py": storage})
    world = make_world(program=program_from_checkout(tree, python=PYTHON, from_ref=None))
    with closing(sqlite3.connect(world.root / "state.db")) as connection:
        assert connection.execute("SELECT DISTINCT version, mood FROM schema_version, sessions").fetchall() == [
            (40, "calm")
        ]
    write_files(tree, {"hermes_state.py": "raise ImportError('no sqlite here')"})
    with pytest.raises(CannotJudge, match="no sqlite here"):
        make_world(program=program_from_checkout(tree, python=PYTHON, from_ref=None))


@pytest.mark.parametrize(
    ("pyproject", "options", "cause"),
    [
        (None, {"from_ref": "--absent"}, "no such commit"),
        (None, {"python": Path("/bin/true")}, "not a working interpreter"),
        (None, {"python": Path("/absent")}, "not a working interpreter"),
        ("[project", {}, "pyproject.toml"),
        ("", {}, "no pack knows it"),
        (PYPROJECT.format("1", '"helper"'), {}, "project.dependencies"),
        (PYPROJECT.format("1", ["a b"]), {}, "bad version or dependency"),
        (REQUIRING.format("three"), {}, "bad version or dependency"),
        (REQUIRING.format("<3.11"), {}, "requires Python <3.11"),
    ],
)
def test_bad_trees_and_options(tree, pyproject, options, cause):
    if pyproject is not None:
        write_files(tree, {"pyproject.toml": pyproject})
    with pytest.raises(UsageError, match=cause):
        program_from_checkout(tree, **{"python": PYTHON, "from_ref": None} | options)


def test_a_tree_that_no_python_here_suits(tree):
    write_files(tree, {"pyproject.toml": REQUIRING.format(">=3.99")})
    with pytest.raises(CannotJudge, match=r"requires Python >=3\.99"):
        program_from_checkout(tree, python=None, from_ref=None)


def test_a_tree_that_rules_our_python_out_gets_another(tree, monkeypatch):
    monkeypatch.setattr("platform.python_version", lambda: "3.98.0")
    write_files(tree, {"pyproject.toml": REQUIRING.format(">=3.11,<3.90")})
    program = program_from_checkout(tree, python=None, from_ref=None)
    assert output(program.python, "-c", "import sys, tiny; print((3, 11) <= sys.version_info < (3, 90))") == "True"


def test_an_edit_of_the_same_size_gets_bytecode_of_its_own(tree):
    assert output(program_from_checkout(tree, python=PYTHON, from_ref=None).bin / "tiny").startswith("committed")
    write_files(tree, code("rewritten"))
    assert output(program_from_checkout(tree, python=PYTHON, from_ref=None).bin / "tiny").startswith("rewritten")


def test_a_hermes_tree_is_taken_without_its_tests_and_its_node_side(tree):
    more = {"tests/test_it.py": "", "package.json": "{}", "skills/web/tests/a.md": ""}
    write_files(tree, more)
    assert all((program_from_checkout(tree, python=PYTHON, from_ref=None).tree / name).exists() for name in more)
    write_files(tree, {"hermes_cli/__init__.py": '__version__ = "1.0.0"'})
    taken = program_from_checkout(tree, python=PYTHON, from_ref=None).tree
    assert [name for name in more if (taken / name).exists()] == ["skills/web/tests/a.md"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_does_not_go_to_the_network(make_world):
    world = make_world()
    environment = world.environment | {"PATH": os.environ["PATH"]}
    done = subprocess.run(["npx", "-y", "absent"], cwd=world.user_home, env=environment, capture_output=True, text=True)
    assert "ENOTCACHED" in done.stderr


def test_a_folder_that_is_no_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    for folder, cause in ((tmp_path, "cannot list"), (tmp_path / "absent", "no such folder")):
        with pytest.raises(UsageError, match=cause):
            program_from_checkout(folder, python=PYTHON, from_ref=None)


def commit(folder, *init_options):
    git(folder, "init", *init_options)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "More")


def test_a_folder_that_its_repository_ignores_is_not_tested_as_an_empty_tree(tree):
    write_files(tree / "secret", code("ignored") | {"pyproject.toml": PYPROJECT.format("1.0.0", [])})
    with pytest.raises(UsageError, match="ignores all of it"):
        program_from_checkout(tree / "secret", python=PYTHON, from_ref=None)


def test_a_tracked_folder_that_has_become_a_link(tree):
    (tree / "tiny").rename(tree / "with a later name")
    (tree / "tiny").symlink_to("with a later name")
    program = program_from_checkout(tree, python=PYTHON, from_ref=None)
    assert output(program.bin / "tiny") == "committed 1.0.0 True"


def test_both_ends_of_an_update_have_their_submodules(tree):
    write_files(tree / "vendor/inner", {"word.txt": "old"})
    for folder in (tree / "vendor/inner", tree / "vendor", tree):
        commit(folder)
    write_files(tree / "vendor/inner", {"word.txt": "new"})
    program = program_from_checkout(tree, python=PYTHON, from_ref="HEAD")
    words = [(each.tree / "vendor/inner/word.txt").read_text() for each in (program.earlier, program)]
    assert words == ["old", "new"]


def test_an_earlier_commit_of_a_sha256_repository(tmp_path):
    write_files(tmp_path, code("long ids") | {"pyproject.toml": PYPROJECT.format("1.0.0", [])})
    commit(tmp_path, "--object-format=sha256")
    program = program_from_checkout(tmp_path, python=PYTHON, from_ref="HEAD")
    assert "long ids" in (program.earlier.tree / "tiny/cli.py").read_text()


def test_a_partial_clone_that_lacks_the_earlier_files(tree, tmp_path):
    for word in ("never fetched", "fetched"):
        write_files(tree, code(word))
        commit(tree)
    git(tree, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", tree.as_uri(), "clone")
    with pytest.raises(UsageError, match="partial clone"):
        program_from_checkout(tmp_path / "clone", python=PYTHON, from_ref="HEAD~")


@pytest.mark.parametrize(
    "variable",
    [
        "GIT_DIR",
        pytest.param("GIT_INDEX_FILE", marks=pytest.mark.nightly),
        pytest.param("GIT_COMMON_DIR", marks=pytest.mark.nightly),
        pytest.param("GIT_OBJECT_DIRECTORY", marks=pytest.mark.nightly),
    ],
)
def test_a_folder_of_a_linked_work_tree_from_another_repositorys_hook(tree, tmp_path, monkeypatch, variable):
    write_files(tree / "app", code(variable) | {"pyproject.toml": PYPROJECT.format("1.0.0", [])})
    write_files(tree / "app", {".gitattributes": "tiny export-ignore\n"})
    commit(tree)
    git(tree, "worktree", "add", tmp_path / "linked")
    monkeypatch.setenv(variable, str(tmp_path))
    program = program_from_checkout(tmp_path / "linked/app", python=PYTHON, from_ref="HEAD")
    assert output(program.bin / "tiny") == f"{variable} 1.0.0 True"
    assert variable in (program.earlier.tree / "tiny/cli.py").read_text()


def test_dependencies_that_only_a_build_can_tell(tree):
    write_files(tree, {"pyproject.toml": '[project]\nname = "tiny"\ndynamic = ["dependencies"]\n'})
    with pytest.raises(UsageError, match="give --python"):
        program_from_checkout(tree, python=None, from_ref=None)
    assert program_from_checkout(tree, python=PYTHON, from_ref=None).lender == PYTHON


def test_uv_takes_the_users_relative_paths_but_not_the_projects_settings(index, tmp_path, monkeypatch):
    write_files(tmp_path / "project", {"uv.toml": 'required-version = "==0.1"\n'})
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", "../index")
    assert install_release("helper==1.0").version == "1.0"


def test_a_commit_starts_no_maintenance_that_could_outlive_it(tree, tmp_path):
    git(tree, "commit", "--allow-empty", "-m", "Again", environment={"GIT_TRACE": str(tmp_path / "trace")})
    assert "git commit" in (tmp_path / "trace").read_text()
    assert "maintenance run" not in (tmp_path / "trace").read_text()


def test_a_requirement_is_met_as_an_installer_would_judge_it(tmp_path):
    metadata = "Metadata-Version: 2.1\nName: early\nVersion: 2.0rc1\n"
    write_files(tmp_path, {"venv/lib/python3/site-packages/early-2.0rc1.dist-info/METADATA": metadata})
    wanted = ["early>=1", "colorama; sys_platform == 'win32'", "absent; sys_platform == 'linux'"]
    assert [each.partition(";")[0] for each in unmet(tmp_path, wanted)] == ["absent"]
