"""--view, --ack, --atomic, --rerun and --serve: each catches the careless program, and passes the careful one."""

import json
import shlex
from pathlib import Path

import pytest

from harness.commands.sweep import sweep as sweep_command
from harness.errors import UsageError
from harness.scenario.steps import Sweep
from harness.sweep import replay, sweep
from harness.sweep.options import Options, from_plan
from tests.sweep.recordings import causes, make_database, make_home, python, shell, sql

SERVER = """
import socket
log = os.open("keys", os.O_WRONLY | os.O_APPEND)
if open("keys", "rb").read()[-1] != 10: os.write(log, bytes([10]))  # Or the next key would join a torn line.
listener = socket.socket(socket.AF_UNIX); os.path.exists("s") and os.unlink("s"); listener.bind("s"); listener.listen()
while True:
    client = listener.accept()[0]
    if key := client.recv(99): {}
"""
CLIENT = """
import socket
for key in {}:
    server = socket.socket(socket.AF_UNIX); server.connect("s"); server.send(key); server.recv(9) and os.write(1, key)
"""


@pytest.fixture
def home(tmp_path):
    home = make_home(tmp_path, {"a": "1\told\n", "b": "2\told\n", "keys": "first\n"})
    make_database(home, "create table t(id integer primary key, body); insert into t values (1, 'item 17'), (2, 'two')")
    return home


def put(name, text):
    return f"printf '{text}' > t; mv t {name}; "


@pytest.mark.parametrize(
    ("script", "view", "found"),
    [
        (put("a", "1\tnew\n") + put("b", "2\tnew\n") + "echo junk > keys", "cat a b", ""),
        (put("a", "") + put("b", "2\told\n1\told\n"), "cat a b", "steps-not-atomic:a"),
        (put("a", "1\tbusy\n") + put("a", "1\tnew\n"), "cat a b", ""),
        ("grep -qv busy a; " + put("a", "1\tbusy\n") + put("a", "1\tnew\n"), "cat a b", "cannot-run-again:a"),
        ("rm a; " + put("a", "1\tnew\n"), "cat a b", "name-removed:a"),
        (put("c", "3\tnew\n"), "cat c", ""),
        pytest.param(
            put("a", "1\tnew\n"), "cat a; echo noise $$ >&2; printf 'now\t'; date +%N", "", marks=pytest.mark.nightly
        ),
    ],
)
def test_a_view_is_judged_in_place_of_the_files(home, script, view, found):
    assert causes(home, shell(script), "kill", view=view) == set(found.split())


@pytest.mark.parametrize(("view", "reason"), [("false", "even on the home after"), ("true", "prints nothing")])
def test_a_view_that_shows_nothing_is_no_pass(home, view, reason):
    assert reason in causes(home, shell("touch new"), "kill", view=view).pop()


def test_a_view_shows_work_that_a_swallowed_error_left_undone(home):
    assert "error-ignored" in causes(home, shell("echo 3 >> a || true"), "errno", view="cat a", limit=4)


INSERT, SAY = "insert into t values (3, 'item 7')", "print('saved 7', flush=True)\n"


@pytest.mark.parametrize(
    ("first", "then", "ack", "found"),
    [
        ("", SAY, r"saved (?P<id>\d+)", ""),
        (SAY, "", r"saved (?P<id>\d+)", "promised-too-early:db"),  # The 7 of 17 does not count.
        (
            "open('/dev/stderr', 'w').write('\\x1b[1msaved\\x1b[0m 7\\r\\n')\n",
            "",
            r"saved (?P<id>\d+)$",
            "promised-too-early:db",
        ),
        (f"open('app.log', 'a').write('12:00:00 item 7'); {SAY}", "", r"saved (?P<id>\d+)", "promised-too-early:db"),
        (SAY, "", "saved", "promised-too-early:db"),
        ("", SAY, "saved", ""),
    ],
)
def test_a_promise_holds_in_every_later_state(home, first, then, ack, found):
    assert causes(home, sql(INSERT, first=first, then=then), "kill", ack=ack) == set(found.split())


@pytest.mark.parametrize(("synchronous", "found"), [("normal", {"commit-not-synced:db"}), ("full", set())])
def test_a_promise_survives_a_power_cut(home, synchronous, found):
    make_database(home, "pragma journal_mode=wal")
    command = sql(f"pragma synchronous={synchronous}; {INSERT}", then=SAY)
    assert causes(home, command, "power", ack=r"saved (?P<id>\d+)") == found


def test_a_promise_that_follows_an_error_must_be_kept(home):
    found = causes(
        home, shell("echo key >> keys || true; echo saved key; test -s a"), "errno", ack="saved (.*)", limit=9
    )
    assert "error-ignored:keys" in found


def test_python_does_not_keep_a_promise_back_in_its_buffer(home):
    command = [word for word in sql(INSERT, first="print('saved')\n") if word != "-I"]
    assert causes(home, command, "kill", ack="saved") == {"promised-too-early:db"}


def test_no_promise_is_no_pass(home):
    assert "no printed line matches" in causes(home, sql(INSERT), "kill", ack="saved").pop()


@pytest.mark.parametrize(
    ("command", "found"),
    [
        (sql(f"{INSERT}; delete from t where id = 1"), "steps-not-atomic:db"),
        (sql(f"begin; {INSERT}; delete from t where id = 1; commit"), ""),
        (shell(put("a", "new") + put("b", "new")), "steps-not-atomic:a"),
        (shell("echo 1 >> keys; echo 2 >> keys"), "steps-not-atomic:keys"),
        (shell("touch new; echo text >> new"), "steps-not-atomic:new"),
        (shell("mkdir d; echo text > t; mv t d/new"), ""),
    ],
)
def test_atomic_work_is_all_there_or_not_at_all(home, command, found):
    assert causes(home, command, "kill", rerun=False) == set()
    assert causes(home, command, "kill", rerun=False, atomic=True) == set(found.split())


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        (shell("echo new > a"), True),
        (shell("mkdir lock; echo new > a; rmdir lock"), False),
        (shell("test -e new || echo text > new"), False),
        (sql("create table if not exists a(x); create table if not exists b(x)"), True),
        (sql("update t set body = body || '!'"), False),
        (sql("insert into t(body) values ('again')"), False),
        pytest.param(
            sql("create unique index if not exists u on t(body); replace into t(body) values ('a'), ('b')"),
            True,
            marks=pytest.mark.nightly,
        ),
    ],
)
def test_running_again_completes_the_work(home, command, passes):
    found = causes(home, command, "kill", rerun=True)
    assert {cause.partition(":")[0] for cause in found} == (set() if passes else {"cannot-run-again"})


def test_a_small_sample_is_spent_on_states_that_differ_after_recovery(home):
    """Only the few calls between two small commits are unsafe, among hundreds in a large one."""
    fill = (
        "with recursive n(i) as (select 9 union all select i + 1 from n where i < 150) select i, zeroblob(4000) from n"
    )
    migration = "create table half(x); alter table half rename to whole"
    then = f"db.execute('pragma table_info(whole)').fetchall() or run({migration!r})"
    command = sql(f"insert or ignore into t {fill}", then=then)
    (case,) = sweep(home, command, faults=["kill"], rerun=True, limit=4).cases
    assert (case.verdict, case.states) == ("fail", 4)


@pytest.mark.parametrize(
    ("steps", "fault", "verdict"),
    [
        ("os.write(log, key); client.send(b'ok')", "kill", "pass"),
        pytest.param("client.send(b'ok'); os.write(log, key)", "kill", "fail", marks=pytest.mark.nightly),
        ("os.write(log, key); client.send(b'ok'); os.fsync(log)", "power", "fail"),
        pytest.param(
            "os.write(log, key); os.fsync(log); client.send(b'ok')", "power", "pass", marks=pytest.mark.nightly
        ),
    ],
)
def test_a_server_answers_only_for_what_it_has_saved(home, steps, fault, verdict):
    serve, ready = (
        shlex.join(python(SERVER.format(steps))),
        shlex.join(python(CLIENT.format([b""]).split("; server.send")[0])),
    )
    client = python(CLIENT.format([b"one\n"]))
    view = "grep -ax '[a-z]*e' keys; echo end"
    (case,) = sweep(home, client, faults=[fault], serve=serve, ready=ready, view=view, ack="(.+)").cases
    assert case.verdict == verdict, (case.reasons, case.violations)


def test_a_server_must_start_on_every_state(home):
    options = {"serve": "grep -q . a || exit 9; touch ../up; sleep 99", "ready": "test -e ../up", "check": "true"}
    (case,) = sweep(home, shell("echo new > a"), faults=["kill"], **options).cases
    assert [violation.message for violation in case.violations] == ["after a kill, --serve exited 9"]
    assert "never ready: it exited 3" in causes(home, ["true"], "kill", serve="exit 3", ready="false").pop()


@pytest.mark.nightly
@pytest.mark.parametrize(("policy", "verdict"), [("always", "pass"), ("no", "fail")])
def test_redis_over_loopback(home, policy, verdict):
    (case,) = sweep(
        home,
        shell("for n in 1 2; do redis-cli -e set key-$n v; echo saved key-$n; done"),
        faults=["power"],
        disk="xfs",
        serve=f"redis-server --save '' --appendonly yes --appendfsync {policy}",
        ready="redis-cli -e dbsize",
        view="redis-cli keys '*'",
        ack=r"saved (\S+)",
    ).cases
    assert case.verdict == verdict, (case.reasons, case.violations)


@pytest.mark.parametrize(("then", "verdict"), [("true", "pass"), ("echo new > ~/.settings", "unknown")])
def test_errors_prove_nothing_about_a_command_that_saves_outside_the_home(home, then, verdict):
    (home / "a").write_text("old")
    (case,) = sweep(home, shell(f"test -e a; {then}"), faults=["errno"]).cases
    assert (case.verdict, "~/.settings" in "".join(case.reasons)) == (verdict, verdict == "unknown")


def test_a_variable_can_point_the_command_and_its_view_at_the_copy(home):
    command, env = shell('echo "$WORD" > ~/a'), {"HOME": "${HERMES_HOME}", "WORD": "1\t$HERMES_HOMELY=x"}
    assert "changed nothing" in causes(home, command, "kill").pop()
    assert causes(home, command, "kill", env=env, view="cat ~/a") == {"rewritten-in-place:a"}
    assert causes(home, shell(put("a", "new")), "kill", env=env, check='[ "${WORD#*$}" = HERMES_HOMELY=x ]') == set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ack": "("}, "not a regular expression"),
        ({"serve": "true"}, "go together"),
        ({"env": {"": "x"}}, "NAME=VALUE"),
        ({"env": {"A": "\0"}}, "NUL"),
        ({"view": " "}, "is empty"),
        ({"ignore": "*.log"}, "takes a list"),
        ({"atomic": None}, "cannot be None"),
        ({"atomik": True}, "no option 'atomik'"),
        ({"view": "no-such-viewer"}, "--view cannot be run"),
    ],
)
def test_a_bad_option_is_refused(home, options, message):
    with pytest.raises(UsageError, match=message):
        sweep(home, ["touch", "new"], **options)


@pytest.mark.parametrize("rerun", [True, False, None])
def test_a_plan_a_command_line_and_a_step_keep_every_option(home, rerun):
    in_step = {"disk": "xfs", "view": "v", "ack": "(a)", "atomic": True, "rerun": rerun, "serve": "s", "ready": "r"}
    others = {"faults": ("kill", "power"), "durable": True, "recover": "a", "check": "b", "ignore": ("x", "y")}
    others |= {"env": ("A=b=c",), "seed": 3, "limit": 4, "timeout": 1.5}
    options = Options(str(home), ("true",), **in_step, **others)
    assert from_plan(json.loads(json.dumps(options.plan()))) == options
    parsed = sweep_command.make_context("sweep", shlex.split(options.command_line())[2:]).params
    assert Options(**{name: parsed[name] for name in Options._fields}) == options
    assert Sweep.model_validate({"sweep": "verb", **in_step}).shared_options().items() >= in_step.items()


def test_an_option_has_the_same_default_everywhere(home):
    options = Options(str(home), ("true",))
    parsed = sweep_command.make_context("sweep", ["--home", str(home), "true"]).params
    assert Options(**{name: parsed[name] for name in Options._fields}) == options
    assert options._replace(**Sweep(sweep="verb").shared_options()) == options
    assert options.rerun is None


def test_a_plan_from_the_first_release_replays(tmp_path, monkeypatch):
    plan = json.loads((Path(__file__).parent / "plans/format-1.json").read_text())
    make_home(tmp_path, {"todo.txt": "draft\n"}).rename(tmp_path / "notes")
    monkeypatch.chdir(tmp_path)
    assert from_plan(plan).rerun is False
    assert "renamed-before-sync:todo.txt" in [violation.cause for violation in replay(plan).cases[0].violations]
