"""Finds a distribution's kernel, and packs the little that it needs to reach a shared root folder."""

import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import CannotJudge

KERNEL_VARIABLE = "HERMES_HARNESS_KERNEL"
_BASIC_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "9pnet_virtio", "9p")
_UNDECLARED_MODULES = ("crc32c_generic",)  # Kernels load this at run time, without declaring it as a dependency.
_UNPACKERS = {".xz": "xz", ".gz": "gzip", ".zst": "zstd"}
_ELF_HEADERS = 1024
_INIT = """#!/busybox sh
set -e
for module in {modules}; do /busybox insmod /$module.ko; done
/busybox mkdir -p /shared /dev
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=262144 root /shared
/busybox mount -t proc proc /shared/proc
/busybox mount -t sysfs sys /shared/sys
/busybox mount -t devtmpfs dev /dev
/busybox mkdir /dev/shm
[ ! -d /shared/dev/shm ] || /busybox mount --bind /shared/dev/shm /dev/shm
/busybox ln -s /proc/self/fd /dev/fd
/busybox ln -s fd/0 /dev/stdin; /busybox ln -s fd/1 /dev/stdout; /busybox ln -s fd/2 /dev/stderr
/busybox mount --rbind /dev /shared/dev
exec /busybox switch_root /shared {command}
"""


class Kernel(NamedTuple):
    image: Path
    modules: Path

    def module_files(self) -> dict[str, Path | None]:
        """Maps each module's name to its file, or to None if it is built in."""
        built_in = (self.modules / "modules.builtin").read_text().split()
        files = {_module_name(path.name): path for path in self.modules.glob("kernel/**/*.ko*")}
        return {**files, **dict.fromkeys(_module_name(Path(each).name) for each in built_in)}


def _module_name(file: str) -> str:
    return file.partition(".")[0].replace("-", "_")


def find_kernel(top: Path | None = None) -> Kernel:
    """Returns the newest usable kernel that is installed or unpacked under `top`."""
    top = top or Path(os.environ.get(KERNEL_VARIABLE) or "/")
    images = sorted(top.glob("boot/vmlinuz-*"), key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])
    for image in reversed(images):
        for modules in (
            top / each / image.name.removeprefix("vmlinuz-") for each in ("lib/modules", "usr/lib/modules")
        ):
            kernel = Kernel(image, modules)
            usable = os.access(image, os.R_OK) and (modules / "modules.builtin").is_file()
            if usable and kernel.module_files().keys() >= set(_BASIC_MODULES):
                return kernel
    raise CannotJudge(
        f"there is no readable kernel with virtio and 9p in {top / 'boot'}: install linux-image-amd64 (or your"
        f" machine's), or unpack that package with `dpkg-deb -x` and set {KERNEL_VARIABLE} to the folder"
    )


def find_program(name: str, package: str, top: Path = Path("/")) -> str:
    folders = [*os.get_exec_path(), "/usr/sbin", "/sbin", "/bin"]
    search = folders if top == Path("/") else [f"{top}{folder}" for folder in folders]
    if not (path := shutil.which(name, path=os.pathsep.join(search))):
        raise CannotJudge(f"{name} was not found: install {package}")
    return path


def initial_archive(kernel: Kernel, root: Path, file_systems: Iterable[str], command: Sequence[str]) -> bytes:
    """Returns an initramfs that makes `command` the first process, with `root` as its read-only root folder."""
    busybox = Path(find_program("busybox", "busybox-static", root)).read_bytes()
    if b"/ld-" in busybox[:_ELF_HEADERS]:
        raise CannotJudge("this busybox needs shared libraries: install busybox-static")
    files, modules = kernel.module_files(), dict[str, bytes]()

    def add(name: str) -> None:
        if name not in files:
            raise CannotJudge(f"{kernel.image} has no module {name}")
        if (path := files[name]) and name not in modules:
            code = _unpacked(path)
            needs = re.search(rb"\0depends=([^\0]*)", code)
            for each in filter(None, needs[1].decode().split(",") if needs else ()):
                add(_module_name(each))
            modules[name] = code

    for name in (*_BASIC_MODULES, *files.keys() & _UNDECLARED_MODULES, *file_systems):
        add(name)
    init = os.fsencode(_INIT.format(modules=" ".join(modules), command=shlex.join(command)))
    members = {"init": init, "busybox": busybox} | {f"{name}.ko": code for name, code in modules.items()}
    return b"".join(_cpio_member(name, data) for name, data in [*members.items(), ("TRAILER!!!", b"")])


def _unpacked(path: Path) -> bytes:
    if not (unpacker := _UNPACKERS.get(path.suffix)):
        return path.read_bytes()
    return subprocess.run([find_program(unpacker, unpacker), "-dc", path], capture_output=True, check=True).stdout


def _cpio_member(name: str, data: bytes) -> bytes:
    fields = (0, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    head = f"070701{''.join(f'{each:08x}' for each in fields)}{name}\0".encode()
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)
