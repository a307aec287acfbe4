"""Puts the agent's parts in place, some of them only once the program imports what they watch."""

from __future__ import annotations

import atexit
import os
import sys

from . import audit, files, link, native, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _AfterImport:
    """An import finder that only notes an import, and leaves the finding to the others."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, *where: Any) -> Any:
        if name not in self._actions:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _AfterImport))
        spec = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec:
            spec.loader = _Loader(spec.loader, self._actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any, action: Callable[[Any], None]) -> None:
        self._real, self._action = real, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        self._real.exec_module(module)
        self._action(module)


def start(site: str) -> None:
    link.begin("exec")
    atexit.register(link.end)
    for part in (files, processes, native):
        part.install()
    if sys.platform == "win32":
        from . import win32

        win32.install()
    else:
        os.register_at_fork(after_in_child=lambda: link.begin("fork"))
    actions: dict[str, Callable[[Any], None]] = {
        "subprocess": lambda module: processes.watch_subprocess(module, site),
        "psutil._psutil_windows": processes.watch_psutil,
        **dict.fromkeys(("_sqlite3", "apsw", "pysqlite3._sqlite3"), native.watch_sqlite),
    }
    for name in actions.keys() & sys.modules.keys():
        actions[name](sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(actions))
    sys.addaudithook(audit.hook)
