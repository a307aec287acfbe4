"""Runs hermes-core as a user would, beside real competing processes."""

import json
import os
import re
import resource
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

REPOSITORY = Path(__file__).parents[2]
OWN_PROCESS_TABLE = ["unshare", "-Urnpf", "--mount-proc", "--kill-child"]
DAY = 86400

_HOLDER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)
for script in sys.stdin:
    for statement in script.split(";"):
        connection.execute(statement).fetchall()
    print("done", flush=True)
"""
_STOPPER = """
import os, signal
real = os.replace
def replace(*paths):
    if {name!r} not in map(os.path.basename, paths):
        return real(*paths)
    os.replace = real
    if {after}:
        real(*paths)
    os.kill(os.getpid(), signal.SIGSTOP)
    if not {after}:
        real(*paths)
os.replace = replace
"""
IDLE = "SELECT count(*) FROM sessions"
READING = "BEGIN; SELECT count(*) FROM sessions"
WRITE_LOCK = "BEGIN IMMEDIATE"
EXCLUSIVE = "PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE"


def insert(content):
    row = f"SELECT min(id), 'user', '{content}', 2e9 FROM sessions"
    return f"INSERT INTO messages (session_id, role, content, timestamp) {row}"


class Result(NamedTuple):
    status: int
    output: str

    def says(self, *parts, status=0):
        assert self.status == status, self.output
        assert status == 0 or "✗" in self.output or "issue(s)" in self.output, self.output
        for part in parts:
            assert part in self.output, self.output
        return self

    def find(self, pattern):
        match = re.search(pattern, self.output)
        assert match, self.output
        return match[1]

    @property
    def advice(self):
        return shlex.split(self.find(r"`hermes-core ([^`]+)`" if "`" in self.output else r"'hermes-core ([^']+)'"))


class Holder:
    """A SQLite connection in another process."""

    def __init__(self, process):
        self.process = process

    def execute(self, script):
        print(script, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def close(self):
        self.process.stdin.close()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Hermes:
    def __init__(self, world):
        self.world = world
        self.root = world.root
        self.database = world.root / "state.db"
        self.wal = world.root / "state.db-wal"
        self.config = world.root / "config.yaml"
        self.scratch = world.folder / "tmp"
        self.environment = world.environment | {"PATH": os.environ["PATH"], "PYTHONPATH": str(REPOSITORY)}
        self.processes = []

    def start(self, *arguments, mutants=None, prefix=(), file_size_max=None):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_max, file_size_max))

        program = ["scenarios.mutants", mutants] if mutants else ["hermes_core"]
        command = [*prefix, sys.executable, "-m", *program, *map(str, arguments)]
        return self._spawn(command, stderr=subprocess.STDOUT, preexec_fn=limit if file_size_max else None)

    def __call__(self, *arguments, **options):
        process = self.start(*arguments, **options)
        output, _ = process.communicate(timeout=120)
        assert "Traceback" not in output, output
        return Result(process.returncode, output)

    def hold(self, script=IDLE):
        holder = Holder(self._spawn([sys.executable, "-S", "-c", _HOLDER, self.database]))
        holder.execute(script)
        return holder

    def gateway(self, *profile, **options):
        process = self.start(*profile, "gateway", "run", **options)
        assert process.stdout.readline().startswith("✓ Gateway is running")
        return process

    def send(self, name, home=None, **fields):
        inbox = (home or self.root) / "gateway/inbox"
        inbox.mkdir(parents=True, exist_ok=True)
        message = {"id": name, "session_id": "chat", "role": "user", "content": name} | fields
        (inbox / ".draft").write_text(json.dumps(message))
        (inbox / ".draft").rename(inbox / f"{name}.json")
        return inbox.parent / "acks" / f"{name}.json"

    def deliver(self, name, home=None, **fields):
        ack = self.send(name, home, **fields)
        wait_until(ack.exists)
        return json.loads(ack.read_text())

    def snapshots(self, profile="default"):
        folder = self.world.homes[profile] / "state-snapshots"
        return sorted(os.listdir(folder)) if folder.exists() else []

    def at_git(self, verb, script, *, then='exec "$git" "$@"'):
        """Runs shell commands the first time that git is asked for this verb."""
        shim = self.scratch / "bin/git"
        shim.parent.mkdir(exist_ok=True)
        shim.write_text(
            f'#!/bin/sh\ngit={shlex.quote(shutil.which("git"))}\ndb="$HERMES_HOME/state.db"\n'
            f'case " $* " in *" {verb} "*) rm "$0"\n{script}\n{then};; esac\nexec "$git" "$@"\n'
        )
        shim.chmod(0o755)
        self.environment["PATH"] = f"{shim.parent}:{os.environ['PATH']}"

    @contextmanager
    def paused_at_git(self, verb, *arguments, **options):
        """Yields a running command that waits at this verb until the block ends."""
        reached, resume = self.scratch / "reached", self.scratch / "resume"
        os.mkfifo(reached)
        os.mkfifo(resume)
        self.at_git(verb, 'echo > "$TMPDIR/reached"; read _ < "$TMPDIR/resume"')
        process = self.start(*arguments, **options)
        reached.read_text()
        try:
            yield process
        finally:
            resume.write_text("\n")

    def stopped_at_rename(self, name, *arguments, after=False):
        """Returns a command that has stopped itself at its first rename from or to this name."""
        (self.scratch / "sitecustomize.py").write_text(_STOPPER.format(name=name, after=after))
        usual = self.environment
        self.environment = usual | {"PYTHONPATH": f"{usual['PYTHONPATH']}:{self.scratch}"}
        process = self.start(*arguments)
        self.environment = usual
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stdout.read()
        return process

    def git(self, *arguments, folder=None):
        command = ["git", "-C", folder or self.world.checkout, *arguments]
        return subprocess.run(command, env=self.environment, check=True, capture_output=True, text=True).stdout.strip()

    def clean_up(self):
        for process in self.processes:
            process.kill()
            process.wait()
        for profile, home in self.world.homes.items():
            if (home / "logs/gateway.log").exists() and (home / "gateway.pid").exists():
                self("-p", profile, "gateway", "stop")

    def _spawn(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self.processes.append(subprocess.Popen(command, env=self.environment, cwd=self.scratch, **pipes, **options))
        return self.processes[-1]


def finish(process):
    output, _ = process.communicate(timeout=120)
    return Result(process.returncode, output)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.005)


def query(database, sql):
    """Reads a copy, since opening the file itself would merge its WAL."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            if os.path.exists(f"{database}{suffix}"):
                shutil.copyfile(f"{database}{suffix}", f"{folder}/copy{suffix}")
        with closing(sqlite3.connect(f"{folder}/copy")) as connection:
            return connection.execute(sql).fetchall()


def rows(database):
    return [query(database, f"SELECT * FROM {table} ORDER BY id") for table in ("sessions", "messages")]


def contents(database):
    return [content for (content,) in query(database, "SELECT content FROM messages ORDER BY id")]


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def smash(database, name, *, leaf=False):
    """Overwrites the root page of a table or index, or the first page below it."""
    [(page,)] = query(database, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")
    with open(database, "r+b") as file:
        if leaf:
            file.seek((page - 1) * 4096)
            root = file.read(4096)
            assert root[0] == 5, "the table fits in one page"
            cell = int.from_bytes(root[12:14])
            page = int.from_bytes(root[cell : cell + 4])
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def tree(folder, *, without=("-shm", ".lock")):
    paths = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(without))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def require_namespaces():
    if not shutil.which("unshare") or subprocess.run([*OWN_PROCESS_TABLE, "true"], capture_output=True).returncode:
        pytest.skip("this system refuses a private process table")
