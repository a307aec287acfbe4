"""Draws save routines as Python programs: a careful one, or the same with one flaw."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

from hypothesis import strategies as st

PRELUDE = """
import mmap, time
def write(f, data):
    while data: data = data[os.write(f, data):]
def create(path): return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
def sync(path): os.fsync(os.open(path, os.O_RDONLY))
def say(text): os.write(1, text.encode() + b"\\n")
"""
# Each flaw, with the faults that must show it.
FILE_FLAWS = {
    "in place": ["kill", "power", "errno"],
    "removes the old one first": ["kill", "power"],
    "renames before writing": ["kill", "power"],
    "never syncs the file": ["power"],
    "never syncs the folder": ["power"],
    "ignores a short write": ["errno"],
    "swallows errors": ["errno"],
    "says so too early": ["kill", "power"],
    "stores through a mapping": ["power"],
}
MOVE_FLAWS = {"removes the source first": ["kill", "power"], "never syncs the copy": ["power"]}
ROW_FLAWS = {
    "deletes, then inserts": ["kill", "power"],
    "blanks, then fills": ["kill", "power"],
    "has no journal": ["kill", "power"],
    "never syncs": ["power"],
    "indexes afterwards": ["kill", "power"],
    "commits each half": ["kill", "power"],
    "reports before the commit": ["kill", "power"],
    "swallows a failed commit": ["errno"],
}
FAULTS = ["kill", "power", "errno"]


@dataclass
class Routine:
    code: str
    options: dict
    files: dict = field(default_factory=dict)
    database: tuple[str, str] | None = None

    def furnish(self, home):
        for name, data in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(data)
        if self.database:
            with closing(sqlite3.connect(home / self.database[0])) as db:
                db.executescript(self.database[1])


def _options(draw, faults, **more):
    fault = draw(st.sampled_from(faults))
    disk = draw(st.sampled_from(["ext4", "xfs", "btrfs", "posix"])) if fault == "power" else "ext4"
    return {"faults": [fault], "disk": disk, "durable": fault == "power", **more}


def _paths():
    folders = st.sampled_from(["", "data/", "é/deep/"])
    return st.tuples(folders, st.sampled_from(["state", "notes.json", "room-temp.csv", "uv.lock", "tmpl.html", ".rc"]))


def _lines(binary):
    return st.sampled_from([b"%s line\n", b"%s;\xe9t\xe9\r\n", *[b"\0\1%s\2\3"] * binary])


@st.composite
def file_saves(draw, flaw=None):
    (folder, name), count = (
        draw(_paths()),
        draw(st.sampled_from([1000, 3000] if flaw and "mapping" in flaw else [9, 3000])),
    )
    path, line = folder + name, draw(_lines(binary=flaw != "stores through a mapping"))
    stamp = " + b'at %f' % time.time()" * (b"\0" not in line and draw(st.booleans()))
    aside = draw(st.sampled_from([f"{path}.tmp", f"{folder}.tmp4711", f"{folder}next", f"{path}~"]))
    target = path if flaw in ("in place", "renames before writing") else aside
    parts = draw(st.integers(1, 3))
    steps = [
        f"data = {line % b'new'!r} * {count}{stamp}",
        *["say('saved')"] * (flaw == "says so too early"),
        f"f = create({(aside if flaw == 'renames before writing' else target)!r})",
        *[f"os.rename({aside!r}, {path!r})"] * (flaw == "renames before writing"),
        f"for n in range({parts}): {'os.write' if flaw == 'ignores a short write' else 'write'}"
        f"(f, data[len(data) * n // {parts} : len(data) * (n + 1) // {parts}])",
        *[draw(st.sampled_from(["os.fsync(f)", "os.fdatasync(f)"]))] * (flaw != "never syncs the file"),
        *[f"os.unlink({path!r})"] * (flaw == "removes the old one first"),
        *[f"os.rename({aside!r}, {path!r})"] * (target != path),
        *[f"sync({folder or '.'!r})"] * (flaw != "never syncs the folder"),
        *["say('saved')"] * (flaw != "says so too early"),
    ]
    if flaw == "stores through a mapping":
        steps[1:] = [f"m = mmap.mmap(os.open({path!r}, os.O_RDWR), 0); m[:] = data[:len(m)]; m.flush(); say('saved')"]
    if flaw == "swallows errors":
        steps = ["try:", *(f"    {step}" for step in steps), "except OSError: say('oh well')"]
    promise = {"ack": "^saved$"} if flaw == "says so too early" or draw(st.booleans()) else {}
    options = _options(draw, FILE_FLAWS.get(flaw, FAULTS), atomic=draw(st.booleans()), **promise)
    if flaw == "never syncs the file" and options["disk"] == "btrfs":
        options["disk"] = "posix"
    return Routine(PRELUDE + "\n".join(steps), options, {path: line % b"old" * count, "other": b"untouched"})


@st.composite
def moves(draw, flaw=None):
    (folder, name), data = draw(_paths()), draw(_lines(binary=True)) % b"old" * draw(st.sampled_from([9, 3000]))
    source, copy = folder + name, draw(st.sampled_from(["moved", f"{folder}{name}.old"]))
    remove = f"os.unlink({source!r}); sync({folder or '.'!r})"
    steps = [
        f"data = open({source!r}, 'rb').read()",
        *[remove] * (flaw == "removes the source first"),
        f"f = create({copy!r}); write(f, data)",
        *[f"os.fsync(f); sync({folder or '.'!r}); sync('.')"] * (flaw != "never syncs the copy"),
        *[remove] * (flaw != "removes the source first"),
    ]
    return Routine(PRELUDE + "\n".join(steps), _options(draw, MOVE_FLAWS.get(flaw, FAULTS)), {source: data})


@st.composite
def row_saves(draw, flaw=None):
    name, key = (
        draw(st.sampled_from(["db", "app.sqlite3"])),
        draw(st.sampled_from(["integer primary key", "unique", ""])),
    )
    unsafe = {"has no journal": ["off", "memory"], "never syncs": ["delete"]}
    journal = draw(st.sampled_from(unsafe.get(flaw, ["delete", "wal", "truncate", "persist"])))
    index = draw(st.sampled_from(["body, content=t, content_rowid=id", "body"]))
    has_index = flaw == "indexes afterwards" or draw(st.booleans())
    setup = f"""
        create table t(id {key}, body, at);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 40)
        insert into t select i, printf('%.300c old', 'x'), 0 from n;
    """
    setup += (
        f"create virtual table s using fts5({index}); insert into s(rowid, body) select id, body from t;" * has_index
    )
    now = draw(st.sampled_from(["1", "random()", "strftime('%s')"]))
    replace = ["delete from t where id = 7", f"insert into t select 7, printf('%.300c old', 'x'), {now}"]
    add = [f"insert into t values (41, 'order-41', {now})"]
    add += ["insert into s(rowid, body) values (41, 'order-41')"] * has_index
    touch = ["update t set at = 5 where id < 7 or id > 30"]
    # The value must be one that the next run cannot make anew, or the blank is only a step on the way.
    blank = ["create temp table kept as select body from t where id = 2", "update t set body = null where id = 2"]
    fill = ["update t set body = (select body from kept) where id = 2"]
    transactions = {
        "deletes, then inserts": [replace[:1], replace[1:] + add],
        "blanks, then fills": [blank, fill + add],
        "indexes afterwards": [add[:1], add[1:]],
        "commits each half": [touch, add],
    }.get(flaw, [touch + replace + add])
    synchronous = "off" if flaw == "never syncs" else "extra"
    steps = [f"run({'; '.join(['begin', *each, 'commit'])!r})" for each in transactions]
    steps.insert(0 if flaw == "reports before the commit" else len(steps), "say('saved order-41')")
    if flaw == "swallows a failed commit":
        steps = ["try:", *(f"    {step}" for step in steps), "except sqlite3.Error: pass"]
    opening = f"import sqlite3; db = sqlite3.connect({name!r}, isolation_level=None); run = db.executescript\n"
    opening += f"run('pragma synchronous={synchronous}; pragma journal_mode={journal}')\n"
    promise = {"ack": r"saved (\S+)"} if flaw == "reports before the commit" or draw(st.booleans()) else {}
    options = _options(draw, ROW_FLAWS.get(flaw, FAULTS), atomic=flaw in (None, "commits each half"), **promise)
    options["limit"] = 30 if options["faults"] == ["errno"] else 300
    return Routine(PRELUDE + opening + "\n".join(steps), options, database=(name, setup))


KINDS = {file_saves: FILE_FLAWS, moves: MOVE_FLAWS, row_saves: ROW_FLAWS}
