"""A pseudo-terminal, at which a program can ask its questions."""

import os
from contextlib import suppress

_SHOWN_MAX = 1 << 20


class Terminal:
    """One terminal serves the whole process, since a program may store its name, which must not change between runs."""

    def __init__(self) -> None:
        import termios  # Windows has none.

        self._ours, self.descriptor = os.openpty()
        self.path = os.ttyname(self.descriptor)
        termios.tcsetwinsize(self.descriptor, (50, 1000))
        os.set_blocking(self._ours, False)
        self._shown, self._modes = bytearray(), termios.tcgetattr(self.descriptor)

    def reset(self) -> None:
        """Undoes whatever the last program has left."""
        import termios

        termios.tcsetattr(self.descriptor, termios.TCSANOW, self._modes)
        termios.tcflush(self.descriptor, termios.TCIOFLUSH)
        os.set_blocking(self.descriptor, True)
        self.read()
        self._shown.clear()

    def read(self) -> bool:
        """Reads what has been printed, and returns whether there was anything."""
        has_read = False
        with suppress(BlockingIOError):
            while data := os.read(self._ours, 1 << 16):
                self._shown += data
                has_read = True
        del self._shown[:-_SHOWN_MAX]
        return has_read

    @property
    def text(self) -> str:
        return self._shown.decode(errors="replace").replace("\r\n", "\n")

    def type(self, text: str) -> None:
        with suppress(BlockingIOError):  # The program has not read what was typed before.
            os.write(self._ours, text.encode(errors="replace"))

    def end_input(self) -> None:
        self.type("\x04")
