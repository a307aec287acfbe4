"""One pull, and its undoing. Only the paths that it changes are touched, and no text of the user's is overwritten."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hermes_core import files, terminal
from hermes_core.errors import Failure
from hermes_core.install import checkout, children
from hermes_core.system import syncing


class Pull:
    def __init__(self, folder: Path) -> None:
        self.folder, self._began = folder, time.time()
        found = children.git_bytes(folder, "rev-parse", "HEAD", checkout.UPSTREAM, "--absolute-git-dir")
        self.start, self.target, git_folder = os.fsdecode(found).removesuffix("\n").split("\n", 2)
        self._git_folder = Path(git_folder)
        words = self._names("diff-tree", "-r", "--no-renames", "--name-status", self.start, self.target)
        self.paths = dict(zip(words[1::2], words[::2], strict=True))
        """The changed paths, each with git's letter: A if the pull adds it, D if it deletes it."""

    def require_clear_way(self) -> None:
        """Refuses to overwrite what `git status` hides: an ignored file, or edits to one marked assume-unchanged."""
        if in_the_way := self._files_unlike_the_start():
            names = ", ".join(terminal.printable(name) for name in in_the_way[:5])
            raise Failure(f"Cannot update: it would overwrite your own {names} in {self.folder}. Move that away first.")

    def perform(self) -> None:
        checkout.pull(self.folder)
        # Git can exit 0 after failing to write or remove a file.
        if self.paths.keys() & self._names("ls-files", "--modified"):
            raise Failure("git did not write all of the new files")
        # Where letter case does not count, a file that was only respelt answers to its old name.
        added = {name.casefold() for name, change in self.paths.items() if change == "A"}
        removed = (name for name, change in self.paths.items() if change == "D" and name.casefold() not in added)
        if any(self._is_there(name) and not _is_real_folder(self.folder / name) for name in removed):
            raise Failure("git did not remove all of the old files")

    def undo(self) -> bool:
        """Undoes the pull, and returns whether every file is as it was before."""
        if checkout.head(self.folder) not in (self.start, self.target):
            raise Failure("The update was not rolled back, since the checkout has gained a commit meanwhile")
        changed = self._differing(self.start, "A")
        foreign = set(changed) & set(self._differing(self.target, "D"))
        kept = [self._clear(name, is_foreign=name in foreign) for name in sorted(changed, reverse=True)]
        gone = [
            name for name, change in self.paths.items() if change != "A" and not os.path.lexists(self.folder / name)
        ]
        if self.paths:
            literal = (f":(literal){name}" for name in self.paths)
            options = ("--pathspec-from-file=-", "--pathspec-file-nul")
            children.git_bytes(self.folder, "reset", "--quiet", *options, self.start, paths=literal)
            children.git_bytes(self.folder, "checkout-index", "--index", "-z", "--stdin", paths=gone)
        children.git(self.folder, "reset", "--quiet", "--soft", self.start)
        self._sync()
        return not any(kept) and not self._files_unlike_the_start()

    def _sync(self) -> None:
        """Syncs the checkout, as git does not. Otherwise a power cut could bring back a commit that was undone."""
        touched = {self.folder / each for name in map(Path, self.paths) for each in (name, *name.parents)}
        for path in sorted(touched, reverse=True):
            if files.exists(path) and not path.is_symlink():
                syncing.sync_file(path)
        files.sync_tree(self._git_folder, since=self._began)

    def _files_unlike_the_start(self) -> list[str]:
        return [name for name in self._differing(self.start, "A") if not _is_real_folder(self.folder / name)]

    def _clear(self, name: str, *, is_foreign: bool) -> bool:
        """Takes away what is at this path. Returns whether it was the user's, and is kept beside it."""
        path = self.folder / name
        if not os.path.lexists(path):  # A folder, which went with its last file.
            return False
        if _is_real_folder(path):
            with suppress(OSError):
                path.rmdir()
            if self.paths[name] == "A" or not path.exists():
                return False
        elif not is_foreign or self._is_half_written(name):
            files.remove(path)
            with suppress(OSError):
                os.removedirs(path.parent)
            return False
        kept = files.unused(path.with_name(f"{path.name}.kept"))
        if not path.is_symlink():
            syncing.sync_file(path)
        files.rename(path, kept)
        terminal.say(f"→ Your own {terminal.printable(name)} is kept as {terminal.printable(str(kept))}")
        return True

    def _is_half_written(self, name: str) -> bool:
        if self.paths[name] == "D" or (self.folder / name).is_symlink():
            return False
        whole = children.git_bytes(self.folder, "cat-file", "--filters", f"{self.target}:{name}")
        return whole.startswith(files.read(self.folder / name, len(whole) + 1) or b"")

    def _differing(self, commit: str, lacks: str) -> list[str]:
        """Returns the paths whose content differs from the commit's, whatever the index says."""
        with files.partial(self._git_folder / "index") as index:
            children.git_bytes(self.folder, "read-tree", commit, index=index)
            modified = set(self._names("ls-files", "--modified", index=index))
        suspects = (name for name, change in self.paths.items() if change == lacks or name in modified)
        return [name for name in suspects if self._is_there(name)]

    def _is_there(self, name: str) -> bool:
        """Whether the path exists without passing through a link, which would lead to some other file."""
        return os.path.lexists(self.folder / name) and not any(
            (self.folder / up).is_symlink() for up in Path(name).parents[:-1]
        )

    def _names(self, command: str, *arguments: str, index: Path | None = None) -> list[str]:
        output = children.git_bytes(self.folder, command, "-z", *arguments, index=index)
        return [os.fsdecode(word) for word in output.split(b"\0")[:-1]]


def _is_real_folder(path: Path) -> bool:
    return files.is_folder(path) and not path.is_symlink()
