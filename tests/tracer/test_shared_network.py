"""With namespaces off, a server does as well as with them. A namespace of the test's own stands in for the machine."""

import shlex
from pathlib import Path

import pytest

from harness.backends.linux import confinement, isolation
from harness.sweep import sweep
from tests.sweep.recordings import make_home, python
from tests.tracer.tracing import trace

# The server closes first, so each of its connections lingers on its port.
SERVER = """
import socket
listener = socket.socket(); listener.bind(("0.0.0.0", 7001)); listener.listen()
while True:
    with listener.accept()[0] as client:
        if client.recv(1) == b"w": os.rename("a", "b")
"""
CLIENT = "import socket; server = socket.create_connection(('127.0.0.1', 7001)); server.send({!r}); server.recv(1)"


@pytest.fixture
def without_namespaces(monkeypatch):
    if not isolation.namespaces()[0]:
        pytest.skip("the test's servers need a network of their own")

    def run(function):
        def on_a_shared_network():
            Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("4096")
            monkeypatch.setattr(isolation, "namespaces", lambda: (0, "off"))
            monkeypatch.setattr(confinement, "_has_only_loopback", lambda: False)
            return function()

        return isolation.isolated(on_a_shared_network)

    return run


def test_a_server_on_every_address_with_no_reuse_gets_the_same_verdict(tmp_path, without_namespaces):
    home = make_home(tmp_path, {"a": "old"})
    options = {"serve": shlex.join(python(SERVER)), "ready": shlex.join(python(CLIENT.format(b"r"))), "check": "true"}

    def verdict():
        (case,) = sweep(home, python(CLIENT.format(b"w")), faults=["kill"], workers=1, **options).cases
        return case.verdict, case.reasons, case.states

    assert without_namespaces(verdict) == verdict() == ("pass", [], 2)


@pytest.mark.parametrize(("family", "host"), [("AF_INET", "0.0.0.0"), ("AF_INET6", "::")])
def test_such_a_server_listens_only_on_the_loopback(tmp_path, without_namespaces, family, host):
    code = f"import socket; s = socket.socket(socket.{family}); s.bind(({host!r}, 7001))"
    code += "; print(s.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))"
    output = without_namespaces(lambda: trace(tmp_path, python(code)).output)
    if "not supported" in output:
        pytest.skip("this kernel has no IPv6")
    assert output == "b'lo\\x00'\n"


def test_a_port_that_is_bound_stays_taken(tmp_path, without_namespaces):
    code = "import socket\nboth = socket.socket(), socket.socket()\nfor each in both: each.bind(('127.0.0.1', 7001))"
    assert "already in use" in without_namespaces(lambda: trace(tmp_path, python(code)).output)
