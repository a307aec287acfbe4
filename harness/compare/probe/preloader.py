"""Keeps a program's libraries imported, and forks a run of the program for each request on its standard input.

None of the program's own modules is imported here, since one may read the home or the command line as it loads.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import sys
from importlib import import_module
from typing import Any


def _libraries(tree: str) -> list[str]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") or "" for name, module in list(sys.modules.items())}
    base = os.path.dirname(os.__file__)
    return [
        name
        for name, file in files.items()
        if (file.startswith(base) or "/site-packages/" in file) and not file.startswith(tree) and "__main__" not in name
    ]


def _preload(names: list[str]) -> None:
    # Without the tree, a library cannot bring in a module of the program as its plugin.
    path, sys.path = sys.path, [each for each in sys.path if not each.startswith(os.environ["HERMES_HARNESS_TREE"])]
    for name in names:
        try:
            import_module(name)
        except BaseException:  # The program will meet the same error when it imports it.
            continue
    sys.path = path
    gc.freeze()


def _become(request: dict[str, Any]) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, path in enumerate(request["stdio"]):
        descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY)
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # type: ignore[misc]  # noqa: SIM115
    os.chdir(request["folder"])
    os.environ.update(request["variables"])
    sys.argv = request["arguments"]
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    loaded, pid, tree = set(sys.modules), os.getpid(), os.environ["HERMES_HARNESS_TREE"]

    def report() -> None:
        if os.getpid() == pid:
            with open(request["modules"], "w", encoding="utf-8") as file:
                file.write("".join(f"{name}\n" for name in _libraries(tree) if name not in loaded))

    def leave(status: int, leave: Any = os._exit) -> None:
        report()
        leave(status)

    atexit.register(report)
    os._exit = leave  # type: ignore[assignment]
    import_module("sitecustomize").start()
    runpy.run_path(sys.argv[0], run_name="__main__")


def main() -> None:
    del sys.path[0]
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = os.fdopen(os.dup(0), "rb")
    for line in requests:
        with open(line.rstrip(b"\n"), encoding="utf-8") as file:
            request = json.load(file)
        if "preload" in request:
            _preload(request["preload"])
            os.close(os.open(request["ready"], os.O_CREAT | os.O_WRONLY))
        elif not os.fork():
            requests.close()
            return _become(request)
    return None


if __name__ == "__main__":
    main()
