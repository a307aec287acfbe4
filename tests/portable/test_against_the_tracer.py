import pytest

from tests.playing import HARNESS, cli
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
