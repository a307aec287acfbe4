"""Runs code on a fresh file system under a real kernel, and mounts the disk as each power cut would leave it.

with opened(scratch, top, ["ext4"], preload="sqlite3") as bench:
    trial = bench.run(bench.prepare("ext4", tree), "around.mark(); ...; around.mark()", seconds=60)
    for cut_state in bench.cuts(trial):
        ...
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from harness.errors import CannotJudge
from harness.state.content import BLOCK, Content, ContentDraft, load, stretches
from harness.state.tree import Tree
from harness.sweep.kernel.boot import find_kernel, find_program
from harness.sweep.kernel.machine import Machine, booted, find_qemu, option_text
from harness.sweep.kernel.messages import TreeCodec
from harness.sweep.kernel.writelog import DISK_BYTES, SECTOR, Epoch, Piece, read_epochs

_ANSWER_SECONDS = 600
_PARTIAL_CUTS_MAX = 12
_MKFS = {
    # A small ext4 would get other defaults than a real disk, and would go on setting itself up once mounted.
    "ext4": ("e2fsprogs", "-T", "default", "-E", "lazy_itable_init=0,lazy_journal_init=0"),
    "xfs": ("xfsprogs",),
    "btrfs": ("btrfs-progs",),
}


class DiskImage(NamedTuple):
    file_system: str
    content: Content


class KernelTrial(NamedTuple):
    start: DiskImage
    epochs: list[Epoch]
    result: Any


class CutState(NamedTuple):
    tree: Tree
    first_marks: int
    last_marks: int
    """A power cut can leave this tree at any time from `first_marks` marks to `last_marks` marks."""


class Bench:
    def __init__(self, machine: Machine, scratch: Path) -> None:
        self._machine, self._scratch, self._codec = machine, scratch, TreeCodec()
        self._blank: dict[str, Content] = {}
        self._log_read = SECTOR
        self.kernel_version: str = self._answer(_ANSWER_SECONDS)
        self.mounts = 0
        """How many cut disks have been mounted."""

    def prepare(self, file_system: str, tree: Tree) -> DiskImage:
        """Returns a new file system that holds the tree in its folder `home`."""
        if file_system not in self._blank:
            self._blank[file_system] = _make_file_system(file_system, self._scratch / "blank")
        _put(self._blank[file_system], self._scratch / "logged")
        self._ask("prepare", file_system=file_system, tree=self._codec.encode(tree))
        self._read_log()
        return DiskImage(file_system, load(str(self._scratch / "logged")))

    def run(self, start: DiskImage, code: str, seconds: float = 0) -> KernelTrial:
        """Runs the code in `home`. It can use `around`, a `guest.KernelControl`, and may leave JSON in `result`."""
        _put(start.content, self._scratch / "logged")
        result = self._ask("run", seconds, file_system=start.file_system, code=code)
        return KernelTrial(start, self._read_log(), result)

    def cuts(self, trial: KernelTrial, seed: int = 0) -> Iterator[CutState]:
        """Yields the disk at each flush between the first and last marks, and partly written disks in between."""
        file_system, disk, random = trial.start.file_system, trial.start.content, Random(seed)
        before, marks = None, trial.epochs[-1].last_marks
        for epoch in trial.epochs:
            flushed, disk = disk, _with(disk, epoch.pieces)
            if not epoch.last_marks or epoch.first_marks == marks:
                continue
            before = self._look(file_system, flushed) if before is None else before
            yield CutState(before, epoch.first_marks, epoch.last_marks)
            after = self._look(file_system, disk) if disk != flushed else before
            if not same_trees(before, after):
                blocks = {block for node in after.values() for block in node.content.blocks.values()}
                for pieces in epoch.partial(blocks, _PARTIAL_CUTS_MAX, random):
                    yield CutState(self._look(file_system, _with(flushed, pieces)), pieces[-1].marks, epoch.last_marks)
                yield CutState(after, epoch.pieces[-1].marks, epoch.last_marks)
            before = after

    def _look(self, file_system: str, disk: Content) -> Tree:
        _put(disk, self._scratch / "cut")
        self.mounts += 1
        return self._codec.decode(self._ask("look", file_system=file_system))

    def _read_log(self) -> list[Epoch]:
        with open(self._scratch / "log", "r+b") as log:
            log.seek(self._log_read)
            epochs, self._log_read = list(read_epochs(log)), log.tell()
            log.truncate(0)  # QEMU carries on where it was, after a hole.
        return epochs

    def _ask(self, action: str, seconds: float = 0, **arguments: object) -> Any:
        self._machine.send(json.dumps([action, arguments]).encode())
        return self._answer(seconds + _ANSWER_SECONDS)

    def _answer(self, seconds: float) -> Any:
        answer = json.loads(self._machine.receive(seconds))
        if "error" in answer:
            raise CannotJudge(f"in the virtual machine: {answer['error']}")
        return answer["result"]


def require_tools(file_systems: Sequence[str]) -> None:
    """Raises CannotJudge, naming every missing tool at once."""
    finders: list[Callable[[], object]] = [find_qemu, find_kernel, partial(find_program, "busybox", "busybox-static")]
    finders += [partial(_find_mkfs, each) for each in file_systems]
    missing = []
    for find in finders:
        try:
            find()
        except CannotJudge as error:
            missing.append(str(error))
    if missing:
        raise CannotJudge("\n".join(missing))


@contextmanager
def opened(scratch: Path, top: Path, file_systems: Sequence[str], *, preload: str) -> Iterator[Bench]:
    """Boots a guest that sees this machine's files read-only, and mounts its disks on the folder `top`.

    The guest imports the module `preload` once, and trials can use it as `preloaded`.
    """
    require_tools(file_systems)
    for name in ("logged", "cut"):
        _put(Content(), scratch / name)
    (scratch / "log").touch()

    def file(prefix: str, name: str) -> str:
        return f"{prefix}driver=file,{prefix}cache.no-flush=on,{prefix}filename={option_text(scratch / name)}"

    devices = [
        *("-blockdev", f"node-name=logged,driver=blklogwrites,{file('file.', 'logged')},{file('log.', 'log')}"),
        *("-blockdev", f"node-name=cut,{file('', 'cut')}"),
        *("-device", "virtio-blk,drive=logged,discard=off,write-zeroes=off", "-device", "virtio-blk,drive=cut"),
    ]
    start = f"from harness.sweep.kernel.guest import serve; serve({str(top)!r}, {preload!r})"
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {start}"]
    with booted(find_kernel(), command, scratch, file_systems=file_systems, devices=devices) as machine:
        yield Bench(machine, scratch)


def same_trees(one: Tree, other: Tree) -> bool:
    return one.keys() == other.keys() and all(node.same(other[path]) for path, node in one.items())


def _find_mkfs(file_system: str) -> str:
    return find_program(f"mkfs.{file_system}", _MKFS[file_system][0])


def _make_file_system(file_system: str, path: Path) -> Content:
    with open(path, "wb") as file:
        file.truncate(DISK_BYTES)
    made = subprocess.run(
        [_find_mkfs(file_system), "-q", *_MKFS[file_system][1:], path], capture_output=True, text=True
    )
    if made.returncode:
        raise CannotJudge(f"mkfs.{file_system} failed: {made.stderr.strip()}")
    return load(str(path))


def _with(disk: Content, pieces: list[Piece]) -> Content:
    draft = ContentDraft(disk)
    for piece in pieces:
        draft.write(piece.offset, piece.data)
    return draft.freeze()


def _put(disk: Content, path: Path) -> None:
    """Overwrites the image in place, since QEMU has it open. The block beyond the file system is for marks."""
    with open(path, "wb") as file:
        for first, blocks in stretches(sorted(disk.blocks), 256):
            file.seek(first * BLOCK)
            file.write(disk.read(first * BLOCK, blocks * BLOCK))
        file.truncate(DISK_BYTES + BLOCK)
