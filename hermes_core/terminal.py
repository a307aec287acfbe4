"""Prints each line at once and whole. A closed terminal never interrupts the work."""

from hermes_core.system import native

lost_output = False


def say(line: str) -> None:
    _write(1, line + "\n")


def fail(line: str) -> None:
    _write(2, f"✗ {line}\n")


def printable(name: str) -> str:
    """Escapes a file's name, which may hold a line break or an escape code."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def progress(activity: str, done: int = 0, total: int = 0) -> None:
    """Shows a passing status on an interactive terminal; the next line overwrites it."""
    if native.is_interactive(2):
        _write(2, f"\r\x1b[K  {activity}… {f'{100 * done // total}%' if total else ''}\r")


def _write(descriptor: int, text: str) -> None:
    global lost_output
    data = (("\x1b[K" if native.is_interactive(descriptor) else "") + text).encode(errors="backslashreplace")
    try:
        while data:
            data = data[native.write_terminal(descriptor, data) :]
    except OSError:
        lost_output = True
