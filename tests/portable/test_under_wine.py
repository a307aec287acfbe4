"""Windows's harness, through `ci/windows`. Setting Wine up needs root."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.playing import HARNESS
from tests.portable.comparing import assert_same_where_judged, verdicts

pytestmark = pytest.mark.nightly

WINDOWS = Path(__file__).parents[2] / "ci/windows"


def test_real_handles_give_the_verdicts_of_the_emulation(tmp_path):
    real = verdicts([WINDOWS], "run", "--tag", "windows", out=tmp_path / "real")
    assert_same_where_judged(
        real, verdicts(HARNESS, "run", "--tag", "windows", "--backend", "trace", out=tmp_path / "a")
    )


def test_a_program_starts_wherever_linux_puts_its_heap():
    # A heap this large covers Windows's page of shared data in one start of twenty, unless the page is reserved.
    large_heap = os.environ | {"GLIBC_TUNABLES": f"glibc.malloc.top_pad={64 << 20}"}
    start = "import subprocess; [subprocess.check_output('hostname', input=b'') for _ in range(200)]"
    subprocess.run([WINDOWS, "python", "-c", start], env=large_heap, check=True)


def test_hermes_announces_a_snapshot_with_no_database(tmp_path):
    install = "from harness.programs.releases import install_release; install_release('hermes-agent==0.19.0')"
    subprocess.run([WINDOWS, "python", "-c", install], check=True)
    case = "backup-complete-without-db[verb=quick,obstacle=scanner]"
    done = subprocess.run([WINDOWS, "confined", "run", case, "--target", "hermes==0.19.0", "--out", tmp_path])
    [result] = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["cases"]
    lies = [str(each) for each in result["violations"] if each["kind"] == "false-claim"]
    assert done.returncode == 1 and any("State snapshot created" in lie and "state.db" in lie for lie in lies)
