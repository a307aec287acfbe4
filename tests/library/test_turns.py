"""The scripted model, and the real turns that it drives: from their own command line, and as a writer."""

import json
import os
import re
import subprocess
import sys
import textwrap
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from harness.packs.hermes import targets
from harness.packs.hermes.targets.scripted.desktop import finish_turn
from harness.packs.hermes.targets.scripted.model import ScriptedModel, Turn
from harness.report.story import story
from harness.runner import run_job
from tests.playing import causes, cli, job, play

nightly = pytest.mark.nightly

SCRIPTS = Path(targets.__file__).parent
RELEASE = "hermes-agent==0.19.0"
CELL = "turns-outlast-maintenance[writer={},beside=quick-backup,ending=is-killed]"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


def ask(model, *messages, stream=False):
    request = {"messages": messages, "tools": [{"function": {"name": "todo"}}], "stream": stream}
    connection = HTTPConnection("127.0.0.1", model.server_port, timeout=30)
    connection.request("POST", "/v1/chat/completions", json.dumps(request))
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def reply(model, *messages):
    return json.loads(ask(model, *messages)[1])["choices"][0]["message"]


def user(turn):
    return {"role": "user", "content": turn.text}


def test_a_turn_ends_only_after_its_tool_calls(model):
    question = user(Turn("calls", steps=[[("todo", {"a": "é"}), ("absent", {})]]))
    first = reply(model, question)
    assert [json.loads(call["function"]["arguments"]) for call in first["tool_calls"]] == [{"a": "é"}, {}]
    assert ("calls" in model.ended, model.not_offered) == (False, {"absent"})
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "done"} for call in first["tool_calls"]]
    assert reply(model, question, first, *results)["content"].startswith("Answer to calls.")
    assert "calls" in model.ended


def test_an_answer_shows_lost_history_and_not_the_programs_own_words(model):
    first, second = user(Turn("first")), user(Turn("second"))
    answer = reply(model, first)
    whole = reply(model, first, answer, second)["content"]
    reworded = first | {"content": f"It is noon. {first['content']}"}
    assert reply(model, {"role": "system", "content": "Be brief."}, reworded, answer, second)["content"] == whole
    assert reply(model, first, second)["content"] != whole


def test_a_stream_adds_up_to_the_answer_that_a_writer_announces(model):
    turn = Turn("streamed", mark="7")
    *events, last = ask(model, user(turn), stream=True)[1].removeprefix("data: ").split("\n\ndata: ")
    deltas = [choice["delta"] for event in events for choice in json.loads(event)["choices"]]
    assert ("".join(delta.get("content", "") for delta in deltas), last.strip()) == (turn.answer, "[DONE]")


def test_a_script_can_end_in_an_error(model):
    assert ask(model, user(Turn("broken", ending="error")))[0] == 400


def test_a_hermes_that_cannot_be_pointed_at_the_model_is_not_started(tmp_path):
    (tmp_path / "hermes_cli").mkdir()
    (tmp_path / "hermes_cli/main.py").write_text("raise SystemExit('started')")
    command = [sys.executable, SCRIPTS / "hermes_writer.py", tmp_path / "state.db", "agent"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, input=b"", capture_output=True)
    assert (done.returncode, b"no managed scope" in done.stderr) == (1, True), done.stderr


def test_a_desktop_turn_is_waited_for_while_its_threads_hand_over():
    stored = []
    first, second = Thread(), Thread(target=stored.append, args=["the answer"])

    def named():
        first.start()
        first.join()
        yield first
        yield second
        second.start()
        while True:
            yield second

    threads = named()
    finish_turn(SimpleNamespace(get=lambda key: next(threads)))
    assert stored == ["the answer"]


def release_with(folder, keys):
    (folder / "own.target.yaml").write_text(f"format: 2\nname: own\nextends: hermes\nrequirement: {RELEASE}\n{keys}")
    return str(folder / "own.target.yaml")


def saving_each_answer(folder, times):
    """A release whose store takes the last message of each turn so many times."""
    wrapper = f"""
    import runpy
    from hermes_state import SessionDB
    append = SessionDB.append_message

    def planted(*words, **fields):
        is_last = str(fields.get("content")).startswith("Answer to")
        return sum(append(*words, **fields) for _ in range({times} if is_last else 1))

    SessionDB.append_message = planted
    runpy.run_path({str(SCRIPTS / "hermes_writer.py")!r}, run_name="__main__")
    """
    (folder / "planted.py").write_text(textwrap.dedent(wrapper))
    return release_with(folder, 'writer: "{python} {here}/planted.py {database} {role}"')


@nightly
@pytest.mark.parametrize("writer", ["agent", "agent-gateway"])
@pytest.mark.parametrize(
    ("times", "found"), [(0, {("data-loss", "writes")}), (1, set()), (2, {("expectation", "count")})]
)
def test_an_answer_must_be_stored_once(tmp_path, writer, times, found):
    result = run_job(job(CELL.format(writer), target=saving_each_answer(tmp_path, times)))
    assert (causes(result), result.reasons) == (found, []), story(result)


@nightly
def test_agents_take_turns_in_a_stress_run_and_a_killed_gateway_goes_on(tmp_path):
    # These two commands would take most of the time.
    target = release_with(tmp_path, "verbs: {update: {since: '999'}, doctor: {since: '999'}}")
    sizes = ["--size", "2MB", "--writers", "1", "--agents", "2", "--minutes", "0.01"]
    done = cli("stress", *sizes, "--seed", "19", "--target", target, "--out", tmp_path)
    records = [json.loads(line) for line in (tmp_path / "history.jsonl").read_text().splitlines()]
    kill = [record.get("text") for record in records].index("agent-gateway-3 is killed, and starts again")
    answered = {record["actor"] for record in records[kill:] if record.get("outcome") == "acknowledged"}
    assert answered == {"gateway-1", "agent-2", "agent-gateway-3"}, done.stdout
    # The release's own fault is all that is found: its snapshot leaves out the file that the scanner holds.
    assert set(re.findall(r"^  (?:Found|But) +(.*)", done.stdout, re.MULTILINE)) == {"it has no config.yaml"}


@nightly
@pytest.mark.parametrize(
    ("arguments", "stored"),
    [
        ("chat --variant compress", "The conversation so far had"),
        ("gateway chat --variant restart", "Answer to anna-last"),
        ("tool memory --action add --target user --content Tea", "Answer to tool"),
        ("desktop session-title --title Herons", "Answer to user-last"),
    ],
)
def test_the_driver_takes_its_turns(tmp_path, arguments, stored):
    query = f"SELECT count(*) > 0 FROM messages WHERE content LIKE '%{stored}%'"
    assert_the_driver_makes_true(tmp_path, arguments, {"fact": "count", "query": query, "count": 1})


@nightly
def test_the_driver_sends_a_request_to_the_dashboard(tmp_path):
    arguments = "web set-dashboard-theme --name heron"
    assert_the_driver_makes_true(tmp_path, arguments, {"fact": "setting", "key": "dashboard.theme", "value": "heron"})


def assert_the_driver_makes_true(tmp_path, arguments, fact):
    verb = {"command": ["{python}", str(SCRIPTS / "hermes_turns.py")], "arguments": arguments, "adds": ["*", "*:*"]}
    step = {"run": "turns", "expect": {"exits": 0, "holds": fact}}
    target = release_with(tmp_path, f"verbs: {json.dumps({'turns': verb})}")
    result = play(tmp_path, f"steps: [{json.dumps(step)}]", target=target)
    assert not [cause for kind, cause in causes(result) if kind == "expectation"], story(result)
    assert not result.reasons, story(result)
