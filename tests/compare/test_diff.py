"""Which edits count as changes, and which of them can write."""

import pytest

from harness.compare.coverage import LineCoverage, take_coverage
from harness.compare.diff import diff_of
from harness.compare.source import SourceIndex, names_by_first_line
from harness.programs.files import write_files

OLD = """\
from json import dumps


def chosen(items):
    return items[position()]


def shown(items):
    return items[1]


def save(path, items):
    '''Saves one.'''
    if not items:
        items = [1]
    if path:
        path.write_text(dumps(chosen(items)))  # In place.


def position():
    return 0
"""
STORE = """\
import atexit
import shutil
from files import write


class Store(Careful):
    keeps = True

    def flush(self):
        return 1

    def __exit__(self):
        return 2

    def put(self):
        write(self.keeps, self.flush())


def close():
    Store().put().commit()


atexit.register(close)


def unused():
    return 3
"""


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("In place.", "Carelessly.", []),
        ("Saves one.", "Saves the first.", []),
        ("[1]\n    if", "[ 1 ]\n\n    if", []),
        ("    if path", "    elif path", [(16, True)]),
        ("from json", "from yaml", [(1, True)]),
        ("import dumps", "import dumps, loads", [(1, False)]),
        ("items[position()]", "items[-1]", [(5, True)]),
        ("return 0", "return -1", [(21, True)]),
        ("items[1]", "items[-1]", [(9, False)]),
    ],
)
def test_an_edit(tmp_path, old, new, changes):
    assert [(each.line, each.may_write) for each in diff_after(tmp_path, old, new).changes] == changes


def test_a_change_names_what_it_has_dropped_and_what_the_base_never_knew(tmp_path):
    diff = diff_after(tmp_path, "    if path:", "    if items != 'DELETE FROM notes WHERE pinned':")
    assert diff.changes[0].differing == {"path", "items", "notes", "pinned"}
    assert diff.new_names == {"notes", "pinned"}


def test_a_change_knows_where_a_run_has_turned_away(tmp_path):
    branch = "    if path == 1:\n        pass\n    elif path:\n        for _ in items:\n            print()\n"
    printing = diff_after(tmp_path, "    if path:\n", branch).changes[-1]
    runs = [14, 16, 17], [14, 16, 18], [14, 15, 16, 18, 19]
    assert [printing.backward_slice.obstacle(sum(1 << line for line in run)).first for run in runs] == [16, 18, 19]


@pytest.mark.parametrize(
    ("old", "new", "users"),
    [
        ("    def flush(self):\n        return 1\n\n", "", {"Store.put"}),
        ("    def __exit__(self):\n        return 2\n\n", "", {"Store.put", "Store.flush", "close"}),
        ("    keeps = True\n\n", "", {"Store.put"}),
        ("Store(Careful)", "Store(Careless)", {"Store.put", "Store.flush", "Store.__exit__", "close"}),
        ("atexit.register(close)\n", "", {"close"}),
        ("register(close)", "register(close, 0)", {"close"}),
        ("from files import write", "from files import overwrite as write", {"Store.put"}),
        ("import shutil\n", "", set()),
        ("def unused():\n    return 3\n", "", set()),
    ],
)
def test_a_change_outside_any_function_is_sought_in_those_that_use_it(tmp_path, old, new, users):
    changes = diff_after(tmp_path, old, new, STORE).changes
    assert {name for each in changes for _, name in each.users} == users
    assert all(each.may_write for each in changes)


def test_a_value_outside_any_function_is_reached_only_where_it_is_used(tmp_path):
    text = "KEPT = {1}\n\n\ndef tidy(path):\n    if path.exists():\n        path.chmod(max(KEPT))\n"
    (change,) = diff_after(tmp_path, "{1}", "{2}", text).changes
    assert change.lines == 1 << 6 and "exists" in change.sources


def diff_after(tmp_path, old, new, text=OLD):
    write_files(tmp_path, {"base/app.py": text, "new/app.py": text.replace(old, new)})
    write_files(tmp_path, dict.fromkeys(["base/other.py", "new/other.py"], "def f():\n    shutil.rmtree(unused)\n"))
    return diff_of(tmp_path / "base", tmp_path / "new", SourceIndex(tmp_path / "new", tmp_path / "cache.json"))


def test_what_feeds_a_change_is_told_from_what_only_stands_near_it(tmp_path):
    text = """\
def save(options, config):
    colour = config["colour"]
    names = config.get("allowed")
    if options.more:
        names.append(options.name)
    if options.wet:
        write(names)
"""
    (change,) = diff_after(tmp_path, "write(names)", "write([])", text).changes
    assert {"allowed", "more", "name", "wet"} <= change.sources and "colour" not in change.sources


@pytest.mark.parametrize(("old", "may_write"), [("print(1)", False), ("return", True), ("print(2); return", True)])
def test_a_message_can_bear_on_a_write_by_what_it_replaces(tmp_path, old, may_write):
    text = f"def save(path):\n    if not path:\n        {old}\n    path.unlink()\n".replace("; ", "\n        ")
    (change,) = diff_after(tmp_path, old.replace("; ", "\n        "), "print(2)", text).changes
    assert change.may_write == may_write


@pytest.mark.parametrize(
    ("old", "new", "differing"),
    [
        ("age > limit", "age >= limit", {"age", "limit"}),
        ('get("prompt")', 'get("prompt", "")', {"args", "get", "prompt", "text"}),
        ('"keep": [5, size]', '"keep": [1, size]', {"1", "5", "size", "keep"}),
        ("pinned = 0", "pinned = 1", {"notes", "pinned"}),
    ],
)
def test_a_change_that_shows_in_no_name_is_told_by_the_names_around_it(tmp_path, old, new, differing):
    text = """\
def save(args):
    write(age > limit, "DELETE FROM notes WHERE pinned = 0", {"keep": [5, size], "a": b}, text=args.get("prompt"))
"""
    (change,) = diff_after(tmp_path, old, new, text).changes
    assert change.differing == differing


def test_a_handler_is_not_reached_by_registering_it(tmp_path):
    text = 'def edit(text):\n    return text\n\n\nregister(edit, handler=lambda args: edit(args.get("text")))\n'
    (change,) = diff_after(tmp_path, 'get("text")', 'get("text", "")', text).changes
    loaded, lines = {("app.py", "<module>"): 1, ("app.py", "edit"): 2}, {"app.py": 0b100110}
    assert change.may_write and not change.is_reached(LineCoverage(loaded, lines))
    assert change.is_reached(LineCoverage(loaded | {("app.py", "<lambda>"): 1}, lines))


HANDLERS = """\
@method("notes.remove")
def _(path):
    def chosen():
        return 1

    path.unlink(chosen())


@method("notes.show")
def _(path):
    return 2


class Note:
    @property
    def text(self):
        return 3

    @text.setter
    def text(self, value):
        self.path.write_text(value + "4")

    @text.deleter
    def text(self):
        return 5
"""


@pytest.mark.parametrize(
    ("old", "function", "may_write"),
    [
        ("chosen())", "_method_notes_remove", True),
        ("return 1", "_.<locals>.chosen", True),
        ("return 2", "_method_notes_show", False),
        ('"4")', "Note.text", True),
    ],
)
def test_a_function_is_not_hidden_by_a_later_one_of_its_name(tmp_path, old, function, may_write):
    (change,) = diff_after(tmp_path, old, f"{old} + 1", HANDLERS).changes
    assert (change.function, change.may_write) == (function, may_write)


@pytest.mark.parametrize("method", ["update", "__post_init__", "__enter__"])
def test_a_method_is_followed_though_a_dict_has_its_name_or_nothing_names_it(tmp_path, method):
    user = "from app import Plan\ndef tidy(path):\n    with Plan() as plan:\n        plan.update()\n    path.unlink()\n"
    write_files(tmp_path, {f"{side}/commands.py": user for side in ("base", "new")})
    text = f"class Plan:\n    def {method}(self):\n        self.is_dry = True\n"
    (change,) = diff_after(tmp_path, "True", "False", text).changes
    assert change.may_write


def test_a_call_of_a_writing_method_writes_though_a_dict_has_its_name(tmp_path):
    store = "class Store:\n    def update(self, text):\n        self.path.write_text(text)\n"
    write_files(tmp_path, {f"{side}/store.py": store for side in ("base", "new")})
    (change,) = diff_after(
        tmp_path, "[0]", "[1]", "import store\ndef save(own, texts):\n    own.update(texts[0])\n"
    ).changes
    assert change.may_write


def test_a_run_names_a_handler_as_the_diff_does(tmp_path):
    write_files(tmp_path, {"app.py": HANDLERS, "lines/1": "@7 9 _ app.py\n7 11\n"})
    coverage = take_coverage(tmp_path / "lines", set(), lambda path: names_by_first_line(tmp_path / path))
    assert coverage.functions == {("app.py", "_method_notes_show"): 0b100}


@pytest.mark.parametrize(
    ("path", "imports", "may_write"),
    [("commands.py", "import app", True), ("commands.py", "", False), ("test_app.py", "import app", False)],
)
def test_a_common_name_is_followed_into_the_files_that_import_it_but_not_into_tests(tmp_path, path, imports, may_write):
    others = {f"store{number}.py": "def matches():\n    pass\n" for number in range(4)}
    others[path] = f"{imports}\ndef tidy(store, path):\n    if store.matches(path):\n        path.unlink()\n"
    write_files(tmp_path, {f"{side}/{name}": text for side in ("base", "new") for name, text in others.items()})
    (change,) = diff_after(tmp_path, "False", "True", "def matches(path):\n    return False\n").changes
    assert change.may_write == may_write
