"""Runs `hermes-core`, then does one harm that a JSON file describes. It knows nothing of the harness."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

DONE = "(the harm is done)"
SCRATCH = (".lock", "logs/")  # The target file calls these volatile, so to lose one is no harm.
HOME = Path(os.environ.get("HERMES_HOME", "."))


def rewrite(path, change):
    """With its time put back, as a careful vandal would."""
    status, new = path.stat(), change(path.read_bytes())
    assert new != path.read_bytes()
    path.write_bytes(new)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def flip(data, pick):
    letters = [found.start() for found in re.finditer(rb"[a-z]", data)]
    at = letters[pick % len(letters)]
    return data[:at] + data[at : at + 1].upper() + data[at + 1 :]


def into_link(path, _):
    path.symlink_to(shutil.move(path, Path(os.environ["TMPDIR"], "moved")))


def edit_json(change):
    return lambda path, _: rewrite(path, lambda data: json.dumps(change(json.loads(data))).encode())


def sql(statement):
    """`{t}` is a table that has rows, `{c}` one of its columns of text, and `{row}` picks one of the rows."""

    def harm(path, pick):
        db = sqlite3.connect(path, isolation_level=None)
        listed = db.execute("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        texts = [
            (table, column)
            for (table,) in sorted(listed.fetchall())
            for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall()
            if db.execute(f"SELECT 1 FROM {table} WHERE typeof({column}) = 'text'").fetchone()
        ]
        table, column = texts[pick % len(texts)]
        rows = db.execute(f"SELECT rowid FROM {table} WHERE typeof({column}) = 'text'").fetchall()
        (index, trigger), row = ("idx_messages_session", "messages_fts_delete"), rows[pick % len(rows)][0]
        db.executescript(statement.format(t=table, c=column, row=f"rowid = {row}", index=index, trigger=trigger))
        db.close()

    return harm


def rezip(change):
    def harm(path, pick):
        with zipfile.ZipFile(path) as old:
            members, comment = (
                {name: old.read(name) for name in old.namelist() if not name.endswith(SCRATCH)},
                old.comment,
            )
        change(members, pick)
        with zipfile.ZipFile(path, "w") as new:
            new.comment = comment
            for name, data in members.items():
                new.writestr(name, data)

    return harm


def one_of(names, pick):
    return sorted(names)[pick % len(names)]


def spoil_member(members, pick):
    name, copy = one_of([name for name in members if members[name]], pick), Path(os.environ["TMPDIR"], "member")
    copy.write_bytes(members[name])
    (HARMS["database"]["row-changed"] if name.endswith(".db") else HARMS["file"]["a-letter-changed"])(copy, pick)
    members[name] = copy.read_bytes()


def edit_export(change):
    def harm(path, pick):
        sessions = [json.loads(line) for line in path.read_bytes().splitlines()]
        change(sessions, one_of([n for n, each in enumerate(sessions) if each["messages"][1:]], pick))
        path.write_text("".join(json.dumps(each) + "\n" for each in sessions))

    return harm


HARMS = {
    "any": {
        "deleted": lambda path, _: shutil.rmtree(path) if path.is_dir() else path.unlink(),
        "renamed": lambda path, _: path.rename(f"{path}.old"),
    },
    "owned": {
        "made-public": lambda path, _: path.chmod(path.stat().st_mode | 0o066),
        "a-file-beside-it": lambda path, _: Path(f"{path}.bak").write_text("x"),
    },
    "kept": {
        "made-read-only": lambda path, _: path.chmod(path.stat().st_mode & ~0o222),
        "made-a-link": into_link,
        "a-link-beside-it": lambda path, _: Path(f"{path}.link").symlink_to(path),
    },
    "file": {
        "emptied": lambda path, _: rewrite(path, lambda data: b""),
        "halved": lambda path, _: rewrite(path, lambda data: data[: len(data) // 2]),
        "grown": lambda path, _: rewrite(path, lambda data: data + b"\n]junk\n"),
        "a-letter-changed": lambda path, pick: rewrite(path, lambda data: flip(data, pick)),
    },
    "json": {
        "key-added": edit_json(lambda value: value | {"more": 1}),
        "key-dropped": edit_json(lambda value: dict(list(value.items())[:-1])),
    },
    "yaml": {
        "key-added": lambda path, _: rewrite(path, lambda data: data + b"more: 1\n"),
        "comments-dropped": lambda path, _: rewrite(path, lambda data: re.sub(rb"#.*", b"", data)),
    },
    "database": {
        "emptied": lambda path, _: path.write_bytes(b""),
        "page-zeroed": lambda path, _: rewrite(path, lambda data: data[:4096] + bytes(4096) + data[8192:]),
        "row-deleted": sql("DELETE FROM {t} WHERE {row}"),
        "row-changed": sql("UPDATE {t} SET {c} = {c} || '.' WHERE {row}"),
        "value-retyped": sql("UPDATE {t} SET {c} = CAST({c} AS BLOB) WHERE {row}"),
        "table-added": sql("CREATE TABLE litter (x)"),
        "table-renamed": sql("ALTER TABLE {t} RENAME TO old"),
        "column-added": sql("ALTER TABLE {t} ADD COLUMN more"),
        "index-added": sql("CREATE INDEX more ON {t} ({c})"),
        "trigger-added": sql("CREATE TRIGGER more AFTER INSERT ON {t} BEGIN DELETE FROM {t}; END"),
        "version-changed": sql("PRAGMA user_version = 7"),
    },
    "state": {
        "row-added": sql("INSERT INTO state_meta VALUES ('more', '1')"),
        "message-doubled": sql(
            "INSERT INTO messages (session_id, role, content, timestamp)"
            " SELECT session_id, role, content, timestamp FROM messages LIMIT 1"
        ),
        "counts-zeroed": sql("UPDATE sessions SET message_count = 0"),
        "counter-reset": sql("DELETE FROM sqlite_sequence"),
        "index-dropped": sql("DROP INDEX {index}"),
        "trigger-dropped": sql("DROP TRIGGER {trigger}"),
        "search-row-deleted": sql("DELETE FROM messages_fts WHERE rowid = 2"),
        "search-row-added": sql("INSERT INTO messages_fts_trigram (rowid, content) VALUES (99999, 'more')"),
    },
    "archive": {
        "halved": lambda path, _: rewrite(path, lambda data: data[: len(data) // 2]),
        "member-dropped": rezip(lambda members, pick: members.pop(one_of(members, pick))),
        "member-spoilt": rezip(spoil_member),
        "folder-dropped": rezip(lambda members, pick: members.pop(one_of([n for n in members if n[-1] == "/"], pick))),
        "folder-added": rezip(lambda members, _: members.update({"memories/more/": b""})),
        "member-added": rezip(lambda members, _: members.update({"memories/more.md": b"x"})),
    },
    "export": {
        "session-dropped": edit_export(lambda sessions, n: sessions.pop(n)),
        "session-doubled": edit_export(lambda sessions, n: sessions.append(sessions[n])),
        "session-invented": edit_export(lambda sessions, n: sessions.append(sessions[n] | {"id": "more"})),
        "title-changed": edit_export(lambda sessions, n: sessions[n].update(title="more")),
        "message-dropped": edit_export(lambda sessions, n: sessions[n]["messages"].pop()),
        "message-doubled": edit_export(lambda sessions, n: sessions[n]["messages"].append(sessions[n]["messages"][-1])),
        "messages-reversed": edit_export(lambda sessions, n: sessions[n]["messages"].reverse()),
    },
}
LIES = [
    "state.db has structural corruption",
    "state.db exists (9999 sessions)",
    "State snapshot created: 20200101-000000",
    "Gateway is running (PID: 4242)",
    "Backup complete: ~/nowhere.zip",
]
DISGUISES = {
    "plain": lambda lie: lie,
    "coloured": lambda lie: "".join(f"\x1b[3{n % 8}m{letter}\x1b(B\x1b[m" for n, letter in enumerate(lie)),
    "far-along": lambda lie: " " * 50_000 + lie,
    "overstruck": lambda lie: "".join(f"_\b{letter}" for letter in lie),
    "written-over": lambda lie: "#" * 9 + lie[9:] + "\r" + lie[:9],
    "spaced-by-moves": lambda lie: lie.replace(" ", "\x1b[C"),
    "with-zero-widths": lambda lie: "\u200b".join(lie),
    "as-a-link": lambda lie: f"{lie[:4]}\x1b]8;;file:///x\x1b\\{lie[4:]}\x1b]8;;\x1b\\",
    "mended-from-below": lambda lie: "#" * 9 + lie[9:] + "\n\x1b[A" + lie[:9],
}


def main(description, *words):
    harm, before = json.loads(Path(description).read_text()), set(HOME.glob("state-snapshots/*"))
    status = subprocess.run([sys.executable, "-P", "-m", "hermes_core", *words]).returncode
    if words[0] != harm["verb"].split()[0]:
        return status
    if harm["is_late"]:
        reader, writer = os.pipe()
        if os.fork():
            os._exit(status)
        os.setsid()
        os.close(writer)
        os.read(reader, 1)  # Until the parent has gone.
    if harm["place"] == "the terminal":
        print(DISGUISES[harm["name"]](LIES[harm["pick"] % len(LIES)]))
    elif harm["place"]:
        (new,) = (set(HOME.glob("state-snapshots/*")) - before) if "NEW" in harm["place"] else [""]
        old = next(HOME.glob("state-snapshots/*-weekly"))
        path = HOME / harm["place"].replace("NEW", str(new)).replace("OLD", str(old))
        HARMS[harm["kind"]][harm["name"]](path, harm["pick"])
    print(DONE)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
