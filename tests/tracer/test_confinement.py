import socket
import subprocess

import pytest

from harness.backends.linux import isolation
from tests.tracer.tracing import python, trace


@pytest.fixture
def case(tmp_path, monkeypatch):
    """With no namespaces, as in Docker, the tracer is the only guard."""
    monkeypatch.setattr(isolation, "namespaces", lambda: (0, "off"))
    (tmp_path / "case").mkdir()
    return tmp_path / "case"


def attempt(case, statement):
    code = f"import errno, os, socket\ntry:\n {statement}\nexcept OSError as e:\n print(errno.errorcode[e.errno])"
    return trace(case, python(code)).output.strip()


@pytest.mark.parametrize(
    "statement",
    [
        "open('../outside', 'w')",
        "open('../case-twin', 'w')",
        "os.symlink('../outside', 'door'); open('door', 'a')",
        "os.symlink('../new', 'door'); open('door', 'w')",
        "os.unlink('../outside')",
        "os.rename('../outside', 'stolen')",
        "open('mine', 'w'); os.rename('mine', '../outside')",
        "os.truncate('../outside', 0)",
        "os.chmod('../outside', 0)",
        "os.utime(os.open('../outside', os.O_RDONLY))",
        "open(f'/dev/fd/{os.open(\"../outside\", os.O_RDONLY)}', 'w')",
        "os.mkdir('new', dir_fd=os.open('..', os.O_RDONLY))",
    ],
)
def test_nothing_outside_the_case_changes(case, statement):
    (case.parent / "outside").write_text("kept")
    assert attempt(case, statement) == "EROFS"
    assert sorted(path.name for path in case.parent.iterdir()) == ["case", "outside"]
    assert (case.parent / "outside").read_text() == "kept"


def test_ordinary_work_is_allowed(case):
    work = "os.makedirs(os.getcwd() + '/a/b'); open('/dev/null', 'w'); open('/dev/stdout', 'a').write('done')"
    assert attempt(case, work) == "done"


def test_a_process_outside_the_case_is_neither_seen_nor_signalled(case):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert attempt(case, f"os.kill({bystander.pid}, 9); 0").endswith("ESRCH")
        assert attempt(case, f"open('/proc/{bystander.pid}/cmdline')").endswith("ESRCH")
        assert bystander.poll() is None
    assert attempt(case, f"open('/proc/{bystander.pid}/cmdline')").endswith("ENOENT")


def test_process_one_has_its_state_and_nothing_more(tmp_path):
    assert attempt(tmp_path, "print(open('/proc/1/stat').read(1)); open('/proc/1/cmdline')") == "1\nESRCH"


def test_only_the_cases_own_listener_can_be_reached(case):
    own = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname()); print('reached')"
    assert attempt(case, own) == "reached"
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert attempt(case, f"socket.socket().connect({server.getsockname()})").endswith("ECONNREFUSED")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        assert attempt(case, f"socket.socket(type=2).sendto(b'x', {server.getsockname()})").endswith("ECONNREFUSED")


def test_a_socket_file_outside_the_case_cannot_be_reached(case, monkeypatch):
    monkeypatch.chdir(case.parent)
    with socket.create_server("socket", family=socket.AF_UNIX):
        assert attempt(case, "socket.socket(socket.AF_UNIX).connect('../socket')") == "ENOENT"
