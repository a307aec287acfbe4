"""A sweep with a baseline and reports, from the command line and from Python."""

import pytest

import harness
from tests.playing import cli
from tests.sweep.recordings import make_home


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"a": "old\n", "b": "old\n"})


def test_the_command_line_fails_only_for_what_is_new(home, tmp_path):
    def sweep(script, *options):
        return cli("sweep", "--home", home, "--faults", "kill", "--name", "save", *options, "--", "sh", "-c", script)

    known = tmp_path / "known.yaml"
    assert sweep("echo new > a", "--write-baseline", known).returncode == 0
    same = sweep("echo newer > a", "--baseline", known)
    assert (same.returncode, same.stdout.split()[0]) == (0, "KNOWN")
    worse = sweep("echo new > a; echo new > b", "--baseline", known)
    assert worse.returncode == 1
    assert "data-loss: a kill leaves b empty" in worse.stdout


@pytest.mark.nightly
def test_python_takes_the_same_files(home, tmp_path):
    def save(copy):
        (copy / "a").write_text("new\n")

    known, out = tmp_path / "known.yaml", tmp_path / "out"
    with pytest.raises(AssertionError, match="a kill leaves a empty"):
        harness.assert_passed(harness.run_sweep(home, save, faults=["kill"], out=out))
    assert (out / "report.html").is_file()
    harness.run_sweep(home, save, faults=["kill"], write_baseline=known)
    harness.assert_passed(harness.run_sweep(home, save, faults=["kill"], baseline=known))
    with pytest.raises(AssertionError, match="a kill leaves a empty"):
        harness.assert_passed(harness.run_sweep(home, save, faults=["kill"], baseline=known, name="another"))


def test_bad_usage_costs_no_sweep(home, tmp_path):
    with pytest.raises(harness.UsageError, match="inside --home"):
        harness.run_sweep(home, ["true"], write_baseline=home / "known.yaml")
    with pytest.raises(harness.UsageError, match=r"missing\.yaml"):
        harness.run_sweep(home, ["true"], baseline=tmp_path / "missing.yaml")
    (kept := tmp_path / "out/states/kill-0123abcd/state").mkdir(parents=True)
    with pytest.raises(harness.UsageError, match="give another --out"):
        harness.run_sweep(kept, ["true"], out=tmp_path / "out")
    with pytest.raises(harness.UsageError, match="a function or a list of words"):
        harness.run_sweep(home, "echo new > a")
