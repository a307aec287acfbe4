import re
import subprocess
from pathlib import Path

import pytest

from harness.backends.linux import kernel, syscalls
from harness.sweep.kernel.boot import find_kernel
from harness.sweep.kernel.machine import booted, shared_folder

pytestmark = pytest.mark.nightly

IN_THE_GUEST = r"""
export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/tmp PYTHONPATH=/root:/opt/site PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
busybox mount -t tmpfs none /tmp && busybox mount -t tmpfs none /dev/shm
busybox mount -t 9p -o ro,trans=virtio,cache=loose project /root
busybox ip link set lo up
exec > /dev/vport*p1 2>&1
echo "on $(uname -m)"
cd /root && python3 -m pytest -q -rs -p no:cacheprovider tests/tracer
echo "pytest exits $?"
mkdir /tmp/home && cd /tmp/home && echo old > f
for save in 'echo new > t; mv t f' 'echo new > t; sync t; mv t f'; do
  python3 -c 'from harness.cli import main; main()' sweep --home . --faults kill,power,errno -- sh -ec "$save"
  echo "sweep exits $?"
done
echo finished
read -r forever < /dev/console
"""


def test_the_tracers_tests_and_a_sweep_pass_on_aarch64(tmp_path, aarch64_root):
    project = shared_folder(Path(__file__).parents[2], "project")
    command, said = ["/bin/bash", "-c", IN_THE_GUEST], ""
    guest = booted(
        find_kernel(aarch64_root), command, tmp_path, root=aarch64_root, architecture="aarch64", devices=project
    )
    with guest as machine:
        while not said.endswith("finished\n"):
            said += machine.receive(1800).decode()
    print(said)
    assert said.startswith("on aarch64")
    assert re.findall(r"\w+ exits \d+", said) == ["pytest exits 0", "sweep exits 1", "sweep exits 0"]
    assert "fsync the new file before renaming it" in said


def numbers_in_headers(machine):
    headers = Path(f"/usr/{machine}-linux-gnu/include")
    if not headers.is_dir():
        pytest.skip("run `ci/kernels install`")

    def preprocessed(text, *options):
        command = ["gcc", "-E", "-P", "-nostdinc", f"-I{headers}", *options, "-"]
        text = f"#include <asm/unistd.h>\n{text}"
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    names = set(re.findall(r"#define __NR_(\w+)", preprocessed("", "-dM"))) - {"syscalls", "arch_specific_syscall"}
    lines = preprocessed("\n".join(f'"{name}" __NR_{name}' for name in names))
    return {name: int(number) for name, number in re.findall(r'"(\w+)" (\d+)', lines)}


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_table_of_calls_agrees_with_the_kernels_headers(machine):
    numbers = numbers_in_headers(machine)
    for call in syscalls._ALL:
        if call.x86_64 > max(numbers.values()):
            assert call.aarch64 == call.x86_64, "a call newer than these headers has one number everywhere"
        else:
            assert getattr(call, machine) == numbers.get(call.name), call.name
    if machine == kernel.MACHINE:
        assert (numbers["io_uring_setup"], numbers["io_setup"]) == syscalls.UNAVAILABLE
