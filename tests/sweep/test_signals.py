"""Ctrl-C and `docker stop` run a program's handlers, which a kill never reaches."""

import shlex

import pytest

from harness.sweep import sweep
from tests.playing import any_program, play
from tests.sweep.recordings import causes, make_home, python, shell

SAVE = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.{}, lambda *_: sys.exit(0))
draft = os.open('draft', os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
try:
    os.write(draft, b'new ')
    os.write(draft, b'text')
except SystemExit:
    {}
    raise
os.replace('draft', 'notes')
"""
PUBLISHES, DROPS = "os.replace('draft', 'notes')", "os.remove('draft')"


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"notes": "old text"})


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("is_wrapped", [False, True], ids=["alone", "behind a shell"])
def test_a_handler_is_judged_and_may_stop_early_with_status_0(home, name, is_wrapped):
    def found(handler, faults):
        command = python(SAVE.format(name, handler))
        return causes(home, shell(f"{shlex.join(command)}; true") if is_wrapped else command, faults)

    assert found(PUBLISHES, "signal") == {"signal-leaves-damage:notes"}
    assert found(DROPS, "signal") == found(PUBLISHES, "kill") == set()


def test_a_program_with_no_handler_dies_at_the_call(home):
    assert causes(home, shell("echo new > notes"), "signal") == {"signal-leaves-damage:notes"}


REWRITES = """
import signal, threading
signal.signal(signal.SIGINT, signal.SIG_DFL)
def rewrite():
    os.write(os.open('notes', os.O_WRONLY | os.O_TRUNC), b'new text')
threads = [threading.Thread(target=threading.Event().wait, daemon=True) for _ in range(3)]
for thread in threads:
    thread.start()
"""


@pytest.mark.parametrize("start", ["rewrite()", "threading.Thread(target=rewrite).start()"], ids=["first", "other"])
@pytest.mark.parametrize("is_wrapped", [False, True], ids=["alone", "behind a shell"])
def test_the_call_is_always_made_though_another_thread_or_process_could_die_first(home, start, is_wrapped):
    command = python(REWRITES + start)
    for seed in range(3):
        words = shell(f"{shlex.join(command)}; true") if is_wrapped else command
        (case,) = sweep(home, words, faults=["signal"], seed=seed).cases
        # Each of the two signals does harm at the open, and none at the write.
        assert sum(violation >= 0 for *_, violation in case.data["states"]) == 2


# Like Node's, this handler ends the process at once from the first thread. The write is long, so it would be cut short.
ENDS_FROM_THE_FIRST_THREAD = """
import faulthandler, signal, threading
signal.signal(signal.SIGINT, signal.SIG_DFL)
for number in (signal.SIGINT, signal.SIGTERM):
    faulthandler.register(number, all_threads=False, chain=True)
text = b'new text' * 4_000_000
writer = threading.Thread(target=lambda: os.write(os.open('notes', os.O_WRONLY | os.O_TRUNC), text))
writer.start()
writer.join()
"""


def test_the_call_is_made_whole_though_the_handler_runs_in_another_thread(home):
    (case,) = sweep(home, python(ENDS_FROM_THE_FIRST_THREAD), faults=["signal"], rerun=False).cases
    assert [column for column, _, violation in case.data["states"] if violation >= 0 and column > 2] == []
    assert len(case.data["states"]) == 4
    assert case.verdict == "fail"


def test_a_call_that_waits_on_a_pipe_gets_the_signal_while_it_waits(home):
    # The read never returns, so a signal that waited for it would never be sent.
    script = """
import signal, threading
os.mkfifo('pipe')
pipe = os.open('pipe', os.O_RDWR)
reader = threading.Thread(target=os.read, args=(pipe, 1), daemon=True)
reader.start()
while open(f'/proc/self/task/{reader.native_id}/wchan').read().find('pipe') < 0:
    pass
os.remove('pipe')
"""
    (case,) = sweep(home, python(script), faults=["signal"], rerun=False).cases
    assert (case.verdict, case.reasons) == ("pass", [])


def test_a_call_on_a_name_that_cannot_be_looked_up_gets_the_signal_too(home):
    (case,) = sweep(home, shell(f"test ! -e {'n' * 300}; touch x"), faults=["signal"]).cases
    assert (case.verdict, case.reasons) == ("pass", [])


@pytest.mark.parametrize(("handler", "verdict"), [("os.remove('notes')", "fail"), (DROPS, "pass")])
@pytest.mark.parametrize(
    "steps", ["[{sweep: go, faults: signal}]", "[{at: {call: write, path: draft}, do: [stop: target]}, run: go]"]
)
def test_a_scenario_reaches_the_handler(tmp_path, steps, handler, verdict):
    (tmp_path / "save.py").write_text("import os\n" + SAVE.format("SIGTERM", handler))
    program = any_program(tmp_path, f'cd "$HERMES_HOME"; exec python3 -S {tmp_path}/save.py')
    result = play(tmp_path, f"given: {{files: {{notes: new text}}}}\nsteps: {steps}", **program)
    assert result.verdict == verdict, (result.reasons, result.violations)
