"""Lets a server on the machine's network behave as it would on a network of its own.

There, an address such as 0.0.0.0 means only the loopback, and a port is free as soon as its server has ended. Here, a
socket option gives each of those. Docker forbids taking a copy of another process's socket, so the process itself is
made to set the option, just before its call.
"""

import socket
import struct
from typing import NamedTuple

from harness.backends.events import Call, Detour
from harness.backends.linux import kernel

_SETSOCKOPT = 54 if kernel.MACHINE == "x86_64" else 208
_SO_BINDTODEVICE = 25


class SocketOption(NamedTuple):
    number: int
    value: bytes


LOOPBACK_ONLY = SocketOption(_SO_BINDTODEVICE, b"lo\0")
"""Before Linux 5.7, only root may set it."""
REUSE_ADDRESS = SocketOption(socket.SO_REUSEADDR, struct.pack("i", 1))


class OptionSetter:
    """Makes a process set socket options. Each takes one detour, after which the same call is seen again."""

    def __init__(self) -> None:
        self._results: dict[tuple[int, tuple[int, ...]], dict[SocketOption, int]] = {}

    def next_detour(self, call: Call, wanted: list[SocketOption]) -> Detour | None:
        """Returns the detour that sets the next option, or None once each has been tried on the call's socket."""
        results = self._results.setdefault((call.thread, call.arguments), {})
        option = next((each for each in wanted if each not in results), None)
        if option is None:
            return None
        # The thread runs none of its own code meanwhile, so the top of its stack can hold the value.
        address = kernel.stack_pointer(call.thread)
        borrowed = kernel.read_memory(call.thread, address, len(option.value))
        kernel.write_memory(call.thread, address, option.value)
        arguments = call.arguments[0], socket.SOL_SOCKET, option.number, address, len(option.value)
        rewind = kernel.replace_call(call.thread, _SETSOCKOPT, arguments)

        def finish() -> None:
            results[option] = kernel.result(call.thread)
            kernel.write_memory(call.thread, address, borrowed)
            rewind()

        return Detour(finish)

    def finish(self, call: Call) -> set[SocketOption]:
        """Forgets the call, and returns the options that were set for it."""
        results = self._results.pop((call.thread, call.arguments), {})
        return {option for option, result in results.items() if result == 0}
