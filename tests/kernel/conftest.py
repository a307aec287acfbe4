import os
from pathlib import Path

import pytest

from harness.disks import FILE_SYSTEMS
from harness.errors import CannotJudge
from harness.sweep.kernel.bench import require_tools
from harness.sweep.kernel.boot import KERNEL_VARIABLE

GUESTS = Path(__file__).parents[2] / ".venv-kernels"


@pytest.fixture
def guest_kernel(monkeypatch):
    if KERNEL_VARIABLE not in os.environ and GUESTS.is_dir():
        monkeypatch.setenv(KERNEL_VARIABLE, str(GUESTS / "x86_64"))
    try:
        require_tools(FILE_SYSTEMS)
    except CannotJudge as error:
        pytest.skip(f"run `ci/kernels install`: {error}")


@pytest.fixture
def aarch64_root():
    if not (GUESTS / "aarch64/opt/site").is_dir():
        pytest.skip("run `ci/kernels install`")
    return GUESTS / "aarch64"
