import pytest

from harness.backends.portable.programs import UNFENCED
from tests.playing import HARNESS, any_program, cli, play
from tests.portable.comparing import assert_same_where_judged, verdicts


@pytest.mark.nightly
@pytest.mark.parametrize("command", ["run", "mutants"])
def test_the_portable_back_end_gives_the_tracers_verdicts(tmp_path, command):
    found = [verdicts(HARNESS, command, "--backend", name, out=tmp_path / name) for name in ("portable", "trace")]
    assert_same_where_judged(*found)


def test_a_sweep_is_not_judged_without_the_tracer(tmp_path):
    (tmp_path / "notes").write_text("text")
    done = cli("sweep", "--home", tmp_path, "--", *HARNESS[:1], "-c", "open('notes', 'w')")
    assert done.returncode == 3 and "tracer" in done.stdout + done.stderr


@pytest.mark.parametrize(("script", "verdict"), [("cat", "pass"), ("rm", "fail")])
def test_a_shell_script_is_judged_only_if_the_user_lets_it_run(tmp_path, monkeypatch, script, verdict):
    scenario, choice = (
        "given: {files: {notes: text}}\nsteps: [run: go]",
        any_program(tmp_path, f'{script} "$HERMES_HOME/notes"'),
    )
    refused = play(tmp_path, scenario, **choice)
    assert refused.verdict == "unknown" and UNFENCED in refused.reasons[0]
    monkeypatch.setenv(UNFENCED, "1")
    result = play(tmp_path, scenario, **choice)
    assert result.verdict == verdict and "out of sight" in result.notes[0]
