"""Runs one virtual machine, with one processor, no network, a read-only root folder and a serial line to the host."""

import platform
import subprocess
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.backends import backend
from harness.errors import CannotJudge
from harness.sweep.kernel.boot import Kernel, find_program, initial_archive

_MEMORY_MB = 1024
_CONSOLE_LINES_SHOWN = 12
_FAST_BOOT_OPTIONS = "mitigations=off cryptomgr.notests rcupdate.rcu_expedited=1 init_on_alloc=0"
_KVM, _KVM_SECONDS = ("-accel", "kvm", "-cpu", "host"), 5
_ARCHITECTURES = {
    # Each has QEMU's package, the board, the processor to emulate, and the console.
    "x86_64": ("qemu-system-x86", "q35", "Nehalem", "ttyS0"),
    "aarch64": ("qemu-system-arm", "virt", "cortex-a72", "ttyAMA0"),
}


def find_qemu(architecture: str = platform.machine()) -> str:
    if architecture not in _ARCHITECTURES:
        raise CannotJudge(f"a guest must be one of {', '.join(_ARCHITECTURES)}, and this machine is {architecture}")
    return find_program(f"qemu-system-{architecture}", _ARCHITECTURES[architecture][0])


def option_text(path: Path) -> str:
    return str(path).replace(",", ",,")


def shared_folder(path: Path, tag: str) -> list[str]:
    """Returns QEMU's arguments for letting the guest mount the folder, read-only."""
    return [
        "-virtfs",
        f"local,path={option_text(path)},mount_tag={tag},security_model=none,readonly=on,multidevs=remap",
    ]


class Machine:
    """The host's end of the serial line. The guest's end is its only virtio serial port."""

    def __init__(self, qemu: "subprocess.Popen[bytes]", console: Path) -> None:
        self._qemu, self._console = qemu, console

    def send(self, line: bytes) -> None:
        assert self._qemu.stdin
        with suppress(BrokenPipeError):  # `receive` reports why the machine has stopped.
            self._qemu.stdin.write(line + b"\n")
            self._qemu.stdin.flush()

    def receive(self, seconds: float) -> bytes:
        assert self._qemu.stdout
        limit = threading.Timer(seconds, self._qemu.kill)
        limit.start()
        try:
            line: bytes = self._qemu.stdout.readline()
            in_time = not limit.finished.is_set()
        finally:
            limit.cancel()
        if not line.endswith(b"\n"):
            what = "stopped" if in_time else f"gave no answer in {seconds:g} s"
            said = self._console.read_text(errors="replace").splitlines()[-_CONSOLE_LINES_SHOWN:]
            raise CannotJudge("\n".join([f"the virtual machine {what}", *said]))
        return line


@contextmanager
def booted(
    kernel: Kernel,
    command: Sequence[str],
    scratch: Path,
    *,
    root: Path = Path("/"),
    architecture: str = platform.machine(),
    file_systems: Iterable[str] = (),
    devices: Sequence[str] = (),
) -> Iterator[Machine]:
    qemu = find_qemu(architecture)
    _, board, processor, console = _ARCHITECTURES[architecture]
    (scratch / "initramfs").write_bytes(initial_archive(kernel, root, file_systems, command))
    machine = [
        *(qemu, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-machine", board, "-smp", "1", "-m", str(_MEMORY_MB), "-kernel", str(kernel.image)),
        *("-append", f"console={console} quiet panic=-1 {_FAST_BOOT_OPTIONS}"),
    ]
    arguments = [
        *machine,
        *(_KVM if architecture == platform.machine() and _kvm_boots(machine) else ("-accel", "tcg", "-cpu", processor)),
        *("-initrd", str(scratch / "initramfs")),
        *(
            "-chardev",
            f"file,id=console,append=on,path={option_text(scratch / 'console')}",
            "-serial",
            "chardev:console",
        ),
        *("-chardev", "stdio,id=line,signal=off", "-device", "virtio-serial", "-device", "virtserialport,chardev=line"),
        *shared_folder(root, "root"),
        *devices,
    ]
    pipe = subprocess.PIPE
    with (
        open(scratch / "console", "ab") as errors,
        subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=errors, preexec_fn=backend().end_with_parent
        ) as run,
    ):
        try:
            yield Machine(run, scratch / "console")
        finally:
            run.kill()


def _kvm_boots(machine: list[str]) -> bool:
    """Whether KVM can really run a kernel. The test kernel has no root folder, so it ends at once if it runs."""
    with suppress(subprocess.TimeoutExpired):
        return not subprocess.run([*machine, *_KVM], capture_output=True, timeout=_KVM_SECONDS).returncode
    return False
