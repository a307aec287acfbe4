import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.errors import UsageError
from harness.report.files import write_results
from harness.report.reading import read_plans, read_results
from harness.running.shards import merge_shards, take_shard
from harness.verdicts import Shard
from tests.integration.support import case, cases_in, harness, loss, results, verdicts_in


@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_each_case_is_in_one_shard_in_whatever_order_it_was_named(count):
    cases = [SimpleNamespace(id=f"s[x={number}]") for number in range(31)]
    parts = [take_shard(cases[:: (-1) ** index], index, count)[0] for index in range(1, count + 1)]
    assert sorted(each.id for part in parts for each in part) == sorted(each.id for each in cases)
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def part(index, *ids, count=2, selection=("a", "b"), **fields):
    shard = Shard(index=index, count=count, selection=list(selection))
    return results(*(case(id=each) for each in ids), shard=shard, **fields)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (part(1, "a"), "both shard 1/2"),
        (part(2, "b", seed=1), "their seed"),
        (part(2, "b", target="hermes"), "their target"),
        (part(2, "b", mutants=["m"]), "their mutants"),
        (part(2, "b", count=3), "the number of shards"),
        (part(2, "b", selection="abc"), "the cases that were selected"),
        (part(2, "a", "b"), "belongs to another shard"),
        (results(case()), "not from a run with --shard"),
    ],
)
def test_shards_of_different_runs_are_refused(second, message):
    with pytest.raises(UsageError, match=message):
        merge_shards({Path("one"): part(1, "a"), Path("two"): second})


def test_a_case_that_its_shard_dropped_is_unknown():
    merged = merge_shards({Path("one"): part(1, "a"), Path("two"): part(2)})
    assert [each.verdict for each in merged.cases] == ["pass", "unknown"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file is empty"),
        ('{"format": 1,\n"cases": [', ":2: not valid JSON"),
        ("[]", "expected a mapping"),
        ('{"format": 2}', "format 2 is newer"),
        ('{"format": 1, "format": 1}', "repeated"),
        ('{"format": 1, "target": "t", "seed": 0, "cases": [{"id": "a"}]}', "cases.0.scenario: Field required"),
        ("[" * 100_000, "JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_results_are_refused(tmp_path, text, message):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_results(tmp_path / "results.json")


def test_results_come_back_as_they_were_written(tmp_path):
    written, file = results(case(loss(line="é \udcff", details=("one",)))), tmp_path / "results.json"
    write_results(written, tmp_path, {})
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert read_results(file) == written


def test_a_plan_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "private.json").write_text("{}")
    with pytest.raises(UsageError, match="outside this folder"):
        read_plans(tmp_path / "shard/results.json", results(case(plan="../private.json")))


@pytest.mark.parametrize("option", ["--shard=0/2", "--tx=socket=127.0.0.1:1"])
def test_a_bad_option_is_refused(option):
    assert "is not" in harness("run", option, status=2)


def test_run_merge_and_replay(notes):
    folder = notes.folder
    notes.run("--shard=1/2", "--out=one", env={})  # A new interpreter, so that the two shards' hashes differ.
    notes.run("--shard=2/2", "--out=two", status=1)
    assert "shard 2/2 is missing" in harness("merge", "one", "--out=all", cwd=folder, status=3)
    assert "would replace" in harness("merge", "one", "two", "--out=one", cwd=folder, status=2)
    harness("merge", "two", "one/results.json", "--out=all", cwd=folder, status=1)
    assert list(verdicts_in(folder / "all").values()) == ["pass", "fail", "pass"]
    assert json.loads((folder / "all/results.json").read_text())["shard"] is None
    shutil.rmtree(folder / "two")
    assert "b.txt: was deleted" in harness("replay", cases_in(folder / "all")[1]["plan"], cwd=folder / "all", status=1)
