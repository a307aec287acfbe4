"""The disk space that a case's copy of a database and a sweep take on XFS, with reflinks and without.

    python benchmarks/reflinks.py [--megabytes 30]

Both file systems are mounted in a virtual machine, so it needs what `ci/kernels install` brings.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from sweep import EDITS, database_home, swept

from harness.cache import copy_file
from harness.errors import CannotJudge
from harness.sweep.kernel.boot import find_kernel, find_program
from harness.sweep.kernel.machine import booted, option_text

DISKS = {"vda": "reflink=1", "vdb": "reflink=0"}
GUEST_SECONDS = 3600


def peak_growth(folder: Path, work: Callable[[], object]) -> int:
    """Returns the peak growth in bytes, sampled twenty times a second."""
    os.sync()
    used, done = [shutil.disk_usage(folder).used], threading.Event()

    def look() -> None:
        while not done.wait(0.05):
            used.append(shutil.disk_usage(folder).used)

    threading.Thread(target=look).start()
    try:
        work()
    finally:
        done.set()
    return max(*used, shutil.disk_usage(folder).used) - used[0]


def on_disk(folder: Path, ready: Path) -> dict[str, float]:
    """Returns the space that each takes, in copies of the database."""
    os.environ["TMPDIR"] = str(folder)
    home = Path(shutil.copytree(ready, folder / "home"))
    os.sync()
    size, used = (home / "state.db").stat().st_size, shutil.disk_usage(folder).used
    copy_file(home / "state.db", folder / "copy.db")
    # Not its peak, since XFS reserves a file's whole size for the moment of cloning it.
    copied = shutil.disk_usage(folder).used - used
    sweeping = peak_growth(folder, lambda: swept(home, [sys.executable, "-c", EDITS]))
    return {"a case's copy": copied / size, "a kill sweep, at its peak,": sweeping / size}


def guest(scratch: Path, ready: Path) -> None:
    if os.getpid() != 1 or not (ports := list(Path("/dev").glob("vport*"))):
        raise SystemExit("this mounts disks, so it runs only as a virtual machine's first process")
    found = {}
    for disk, option in DISKS.items():
        mount = [find_program("busybox", "busybox-static"), "mount", "-t", "xfs", f"/dev/{disk}", scratch / disk]
        subprocess.run(mount, check=True)
        found[option] = on_disk(scratch / disk, ready)
    ports[0].write_text(json.dumps(found) + "\n")
    threading.Event().wait()  # The kernel would stop with its first process, perhaps before the line is sent.


def host(scratch: Path, megabytes: int) -> None:
    kernel, devices = find_kernel(), []
    for disk, option in DISKS.items():
        (scratch / disk).mkdir()
        with (image := scratch / f"{disk}.img").open("wb") as file:
            file.truncate((400 + 8 * megabytes) * 2**20)
        subprocess.run([find_program("mkfs.xfs", "xfsprogs"), "-q", "-m", option, image], check=True)
        devices += ["-drive", f"if=virtio,format=raw,cache=unsafe,file={option_text(image)}"]
    ready = database_home(scratch, megabytes * 1e6)
    command = [sys.executable, os.path.abspath(__file__), "--guest", str(scratch), str(ready)]
    with booted(kernel, command, scratch, file_systems=["xfs"], devices=devices) as machine:
        for option, works in json.loads(machine.receive(GUEST_SECONDS)).items():
            for name, copies in works.items():
                print(f"{option}: {name} takes {copies:.2f} times the database's size")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=30, help="the database's size")
    parser.add_argument("--guest", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.guest:
        return guest(*options.guest)
    with tempfile.TemporaryDirectory(prefix="hermes-benchmark-") as scratch:
        try:
            return host(Path(scratch), options.megabytes)
        except CannotJudge as error:
            raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
