"""What a new version owes, on trees that are made by hand."""

import io
import json
import zipfile

import pytest

from harness.state.content import content_of
from harness.state.fields import FieldReader
from harness.state.regression import Aftermath, Leeway, RegressionJudge
from harness.state.tree import Node


def tree(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return {"file": Node(hash(data), "file", content_of(data), 0o600, 0)}


def archive(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as opened:
        for name, text in members.items():
            opened.writestr(name, text)
    return buffer.getvalue()


def job(id, text="water the plants at dawn"):
    return {"id": id, "text": text}


NOW = 1_800_000_010
CASES = {
    "a new key": ({"a": 1}, [{"a": 2}], {"a": 2, "b": 3}, []),
    "another layout": ({"a": 1}, [{"a": 2, "b": 1}], b'{\r\n "b": 1,\r\n "a": 2}', []),
    "a kept key is gone": ({"a": 1, "b": 1}, [{"a": 2, "b": 1}], {"a": 2}, ["loses"]),
    "a kept key is changed": ({"a": 1}, [{"a": 1}], {"a": 5}, ["alters"]),
    "the work is not done": ({"a": 1}, [{"a": 2}], {"a": 1}, ["omits"]),
    "nothing is removed": ({"a": 1, "b": 1}, [{"a": 1}], {"a": 1, "b": 1}, ["leaves"]),
    "a random id": ([], [[job("f3a91c")], [job("07be22")]], [job("9d4410")], []),
    "a random id with another text": ([], [[job("f3a91c")], [job("07be22")]], [job("9d4410", "water")], ["omits"]),
    "a record twice": ([], [[job("f3a91c")], [job("07be22")]], [job("9d4410"), job("55aa01")], ["repeats"]),
    "a later time": ({}, [{"at": NOW}, {"at": NOW + 67}], {"at": NOW + 131}, []),
    "a wrong time": ({}, [{"at": NOW}, {"at": NOW + 67}], {"at": NOW - 86400}, ["alters"]),
    "a copy with more": (b"", [archive(a="x")], archive(a="x", b="y"), []),
    "a copy with less": (b"", [archive(a="x", b="y")], archive(a="x"), ["omits"]),
}


@pytest.mark.parametrize(("before", "bases", "new", "rules"), CASES.values(), ids=CASES)
def test_what_is_owed(tmp_path, before, bases, new, rules):
    judge = RegressionJudge(FieldReader(tmp_path), Leeway(lambda path: False, lambda field: False, str, (), ()))
    *olds, now = (Aftermath(tree(each), "", True) for each in (*bases, new))
    assert sorted({each.rule for each in judge.regressions(tree(before), olds, now)}) == rules


@pytest.mark.parametrize(
    ("has_worked", "mode", "rules"), [(False, 0o600, []), (False, 0o644, ["exposes"]), (True, 0o600, ["exposes"])]
)
def test_work_that_the_base_refuses_may_store_a_secret_in_a_private_file(tmp_path, has_worked, mode, rules):
    before, after = ({"file": tree(each)["file"]._replace(mode=mode)} for each in ({}, {"key": "sk-4821"}))
    judge = RegressionJudge(FieldReader(tmp_path), Leeway(lambda _: False, lambda _: False, str, (), ()))
    found = judge.regressions(before, [Aftermath(before, "", has_worked)], Aftermath(after, "", True), ["sk-4821"])
    assert [each.rule for each in found] == rules


@pytest.mark.parametrize(("has_worked", "value", "exposed"), [(False, 1, []), (True, 1, ["644"]), (False, 2, ["644"])])
def test_a_refusal_does_not_answer_for_a_file_that_it_has_left_alone(tmp_path, has_worked, value, exposed):
    before, new = ({"file": tree({"a": each})["file"]._replace(mode=0o644)} for each in (1, value))
    judge = RegressionJudge(FieldReader(tmp_path), Leeway(lambda _: False, lambda _: False, str, (), ()))
    found = judge.regressions(before, [Aftermath(tree({"a": 2}), "", True)], Aftermath(new, "", has_worked))
    assert [each.before for each in found if each.rule == "exposes"] == exposed


@pytest.mark.parametrize(("path", "rules"), [("log", ["exposes"]), ("copy", [])])
def test_a_text_that_is_barred_from_one_file_may_be_in_another(tmp_path, path, rules):
    leeway = Leeway(lambda _: False, lambda _: False, str, (), ())
    judge = RegressionJudge(FieldReader(tmp_path), leeway, lambda each: ["sk-4821"] * (each == "log"))
    after = {path: tree(b"My key is sk-4821")["file"]._replace(mode=0o644)}
    assert [each.rule for each in judge.regressions({}, [Aftermath({}, "", True)], Aftermath(after, "", True))] == rules


def test_a_key_may_say_where_its_version_is_installed(tmp_path):
    leeway = Leeway(lambda _: False, lambda _: False, lambda text: text.replace("/new/", "/old/"), (), ())
    old, new = (Aftermath(tree({f"/{each}/tool": 1}), "", True) for each in ("old", "new"))
    assert not RegressionJudge(FieldReader(tmp_path), leeway).regressions(old.tree, [old], new)


def test_many_lost_files_are_each_named_once(tmp_path):
    judge = RegressionJudge(FieldReader(tmp_path), Leeway(lambda _: False, lambda _: False, str, (), ()))
    before = {f"notes/{number}": tree(b"One line\nand another")["file"] for number in range(60)}
    found = judge.regressions(before, [Aftermath(before, "", True)], Aftermath({}, "", True))
    assert sorted((each.rule, each.path) for each in found) == sorted(("loses", path) for path in before)
