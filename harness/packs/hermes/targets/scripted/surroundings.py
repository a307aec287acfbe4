"""Keeps a scripted run apart from the machine's network and programs, which makes it cheaper and the same anywhere."""

import gc
import os
import shutil
import socket
import ssl
from typing import Any

# Hermes starts these several times at each launch, only to learn whether it has a browser or is a service.
HIDDEN_PROGRAMS = ("npx", "systemctl")
# Nearly all that imports allocate stays alive, and by default it is searched for cycles hundreds of times.
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def simplify() -> None:
    which, getaddrinfo = shutil.which, socket.getaddrinfo

    def find_program(name: Any, *words: Any, **options: Any) -> Any:
        return None if name in HIDDEN_PROGRAMS else which(name, *words, **options)

    def find_address(host: Any, *words: Any, **options: Any) -> Any:
        if host not in ("127.0.0.1", "localhost", None):
            raise socket.gaierror(socket.EAI_NONAME, "A scripted run has only loopback")
        return getaddrinfo(host, *words, **options)

    shutil.which, socket.getaddrinfo = find_program, find_address  # type: ignore[assignment]
    # Each HTTP client would parse every root certificate. Without them it trusts no server, and ours has no TLS.
    for loader in ("load_verify_locations", "load_default_certs"):
        setattr(ssl.SSLContext, loader, lambda *_, **__: None)
    os.environ["HERMES_SKIP_SSL_GUARD"] = "1"
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
