"""Reports the programs that a program starts, and the signals that it sends."""

from __future__ import annotations

import os
import sys

from . import link, paths, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_SIGTERM = 15


def starting(program: Any, words: list[Any], folder: Any, environment: Mapping[Any, Any] | None) -> dict[str, Any]:
    import shutil

    name, where = os.fsdecode(program), paths.of_name(folder or ".")
    if os.path.dirname(name):
        name = os.path.join(where, name)
    search = os.pathsep.join(os.get_exec_path(None if os.name == "nt" else environment))
    found = name if os.path.dirname(name) and os.path.isfile(name) else shutil.which(name, path=search)
    path = paths.of_name(found, follow=False) if found else name
    return {"op": "exec", "path": path, "words": [os.fsdecode(word) for word in words], "folder": where}


def watch_subprocess(module: Any, site: str) -> None:
    import shlex

    real = module.Popen._execute_child

    def execute_child(popen: Any, *given: Any) -> None:
        command, program, hook, close, passed, folder, environment, info, flags, shell, *rest = given
        words = [command] if isinstance(command, (str, bytes, os.PathLike)) else list(command)
        if shell:
            words = [program or paths.SHELL, *words]
        elif os.name == "nt" and isinstance(command, str):
            words = [word.strip('"') for word in shlex.split(command, posix=False)]
        call = starting(program or words[0], words, folder, environment)

        def action() -> None:
            what, how, through_shell = command, program, shell
            if "exit" in call:
                what, how, through_shell = [sys.executable, "-ISc", f"raise SystemExit({call['exit']})"], None, False
            marked = _with_agent(os.environ if environment is None else environment, site)
            real(popen, what, how, hook, close, passed, folder, marked, info, flags, through_shell, *rest)

        link.perform_or_raise(call, action, lambda _: popen.pid, words[0])

    module.Popen._execute_child = execute_child


def _with_agent(environment: Mapping[Any, Any], site: str) -> dict[str, str]:
    marked = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    folders = [folder for folder in marked.get("PYTHONPATH", "").split(os.pathsep) if folder not in ("", site)]
    marked |= {wire.SETTINGS: link.settings, "PYTHONPATH": os.pathsep.join([site, *folders])}
    if "SYSTEMROOT" in os.environ and "SYSTEMROOT" not in map(str.upper, marked):
        marked["SYSTEMROOT"] = os.environ["SYSTEMROOT"]  # Sockets do not work without it.
    return marked


def _signal(action: Callable[[], Any], pid: int, number: int, what: str = "") -> Any:
    """The supervisor itself carries out a `what` of `pause` or `resume`, so that it knows who is paused."""
    return link.perform_or_raise({"op": "signal", "pid": pid, "flags": int(number), "what": what}, action)


def watch_psutil(module: Any) -> None:
    """Wraps psutil's functions, which on Windows send signals from C."""

    def suspend(real: Any, pid: int, pause: bool) -> Any:
        return _signal(lambda: real(pid, pause), pid, _SIGTERM, "pause" if pause else "resume")

    link.replace(module, "proc_kill", lambda real, pid: _signal(lambda: real(pid), pid, _SIGTERM))
    link.replace(module, "proc_suspend_or_resume", suspend)


def _kill(real: Any, pid: int, number: int) -> Any:
    what = ""
    if sys.platform != "win32":
        import signal

        what = {int(signal.SIGSTOP): "pause", int(signal.SIGCONT): "resume"}.get(number, "")
    elif number in (0, 1):
        # These are Ctrl-C and Ctrl-Break, which can reach every process on the user's console.
        return _signal(lambda: None, pid, 0)
    return _signal(lambda: real(pid, number), pid, number, what)


def install() -> None:
    link.replace(os, "kill", _kill)
    link.replace(os, "killpg", lambda real, group, number: _signal(lambda: real(group, number), -group, number))
