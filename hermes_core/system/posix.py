"""What Linux and macOS share. Like the modules built on it, it can be imported where `fcntl` is missing."""

import os
import shlex
import shutil
import signal
import stat
from collections.abc import Callable
from pathlib import Path

from hermes_core.system.base import System


class Posix(System):
    binary = 0
    stop_signals = (signal.SIGTERM, signal.SIGINT)
    detached = {"start_new_session": True}  # noqa: RUF012
    passes_descriptors = True
    venv_python = "bin/python"

    def default_home(self) -> Path:
        return Path(os.path.expanduser("~/.hermes"))

    def site_folders(self, venv: Path, names_in: Callable[[Path], list[str]]) -> list[Path]:
        return [venv / "lib" / name / "site-packages" for name in names_in(venv / "lib")]

    def is_plain_name(self, name: str) -> bool:
        return "\0" not in name

    def shell_line(self, words: list[str]) -> str:
        return shlex.join(words)

    def write_terminal(self, descriptor: int, data: bytes) -> int:
        return os.write(descriptor, data)

    def is_interactive(self, descriptor: int) -> bool:
        return os.isatty(descriptor)

    def open_lock_file(self, path: Path) -> int:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def lock_whole_file(self, descriptor: int, *, shared: bool = False) -> bool:
        import fcntl

        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def lock_attributed(self, descriptor: int) -> bool:
        import fcntl

        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is taken.
            return False
        return True

    def write_at_start(self, descriptor: int, data: bytes) -> None:
        os.pwrite(descriptor, data, 0)

    def flush(self, descriptor: int) -> None:
        os.fsync(descriptor)

    def open_to_flush(self, path: Path) -> int:
        return os.open(path, os.O_RDONLY)

    def keep_owner(self, draft: Path, old: os.stat_result) -> None:
        if os.geteuid() == 0 and (old.st_uid, old.st_gid) != (0, os.getegid()):
            os.chown(draft, old.st_uid, old.st_gid)

    def other_owner(self, home: Path) -> int | None:
        if os.geteuid() != 0:
            return None
        # A home that is yet to be made belongs to whoever has the folder above.
        return next(path for path in (home, *home.parents) if os.path.exists(path)).stat().st_uid or None

    def give(self, path: Path, folder: os.stat_result) -> None:
        found = path.lstat()
        # A second hard link may be to a file of root's that is none of the user's business.
        if found.st_uid == 0 and (stat.S_ISDIR(found.st_mode) or found.st_nlink == 1):
            os.lchown(path, folder.st_uid, folder.st_gid)

    def is_writable(self, path: Path, home: Path) -> bool:
        found, owner = path.stat(), home.stat()
        is_theirs = owner.st_uid in (0, found.st_uid)
        bit = stat.S_IWUSR if is_theirs else stat.S_IWGRP if found.st_gid == owner.st_gid else stat.S_IWOTH
        return os.access(path, os.W_OK) and (os.geteuid() != 0 or bool(found.st_mode & bit))

    def remove_tree(self, folder: Path) -> None:
        shutil.rmtree(folder)

    def ask_to_stop(self, pid: int) -> None:
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)  # A paused process cannot act on the request.
