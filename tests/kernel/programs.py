"""Small programs whose every power-cut state, on a real kernel, must be one that the model allows.

A program is a line of statements. Each starts from HOME, and gives the same bytes on every run. Nothing
happens between two calls that a comma joins.
"""

from random import Random

HOME = {"f": b"F" * 5000, "g": b"G" * 3, "big": b"B" * 12288, "d/h": b"H" * 100, "e/k": b"K" * 100}

PRELUDE = """
import ctypes, mmap, os
from os import link, mkdir, rename, rmdir, symlink, sync, truncate, unlink
libc, letters, kept = ctypes.CDLL(None), iter(b"abcdefghijklmnopqrstuvwxyz"), []

def opened(path, flags):
    kept.append(os.open(path, flags))
    return kept[-1]

def close():
    while kept: os.close(kept.pop())

def write(path, size, at=0, flags=0):
    os.pwrite(opened(path, os.O_WRONLY | os.O_CREAT | flags), bytes([next(letters)]) * size, at)

def append(path, size, flags=0): write(path, size, os.path.getsize(path), flags)
def rewrite(path, size): write(path, size, 0, os.O_TRUNC); close()
def fsync(path): os.fsync(opened(path, os.O_RDONLY))
def fdatasync(path): os.fdatasync(opened(path, os.O_RDONLY))
def syncfs(): assert not libc.syncfs(opened(".", os.O_RDONLY))
def exchange(one, other): assert not libc.renameat2(-100, one.encode(), -100, other.encode(), 2)

def start_writing(path, at=0):
    assert not libc.sync_file_range(opened(path, os.O_RDONLY), ctypes.c_long(at), ctypes.c_long(0), 2)

def store(path, *offsets):
    mapping = mmap.mmap(opened(path, os.O_RDWR), 0)
    for offset in offsets: mapping[offset] = next(letters)
    return mapping

def fallocate(path, size, at=0, mode=0):
    assert not libc.fallocate(opened(path, os.O_WRONLY | os.O_CREAT), mode, ctypes.c_long(at), ctypes.c_long(size))

def publish_unnamed(path, size):
    file = opened(".", os.O_WRONLY | os.O_TMPFILE)
    os.write(file, b"u" * size)
    os.link(f"/proc/self/fd/{file}", path, src_dir_fd=file)

def connect(journal, synchronous):
    global db
    import sqlite3
    library = ctypes.CDLL("libsqlite3.so.0")
    library.sqlite3_test_control(28, 1, None)  # Seeds the salts.
    db = sqlite3.connect("db", isolation_level=None)
    db.executescript(f"pragma synchronous={synchronous}; pragma journal_mode={journal}")

def insert(): db.execute("insert into t values (?)", [chr(next(letters)) * 9])
DSYNC, SYNC, KEEP_SIZE, PUNCH = os.O_DSYNC, os.O_SYNC, 1, 3
"""

_WRITTEN = {
    "overwrite-a-block": "write('big', 4096, 4096)",
    "overwrite-three-blocks": "write('big', 12288)",
    "overwrite-here-and-there": "write('big', 10, 8192); write('big', 10); write('big', 10, 8200)",
    "overwrite-two-files": "write('f', 10); write('big', 10); fsync('big')",
    "overwrite-past-the-end": "write('f', 5000, 4000); fdatasync('f')",
    "overwrite-after-a-rename": "rename('g', 'n'); write('big', 10); fdatasync('big')",
    "overwrite-dsync": "write('big', 10); write('big', 10, 8192); write('big', 10, 8200, DSYNC)",
    "overwrite-the-end-first": "write('big', 10), write('big', 10, 8192), start_writing('big', 8192); mkdir('m')",
    "mapped": "mapping = store('big', 0, 8192); mapping.flush()",
    "append-during-writing": "append('g', 10), start_writing('g'), append('g', 5000); mkdir('m')",
    "append-within-a-block": "append('g', 10); append('g', 10)",
    "append-blocks": "append('f', 9000); append('f', 10)",
    "append-fsync": "append('f', 5000); fsync('f'); append('f', 10); fdatasync('f')",
    "append-sync-another": "append('f', 5000); append('g', 10); fsync('g')",
    "append-dsync": "append('g', 9000); append('g', 10, DSYNC)",
    "append-osync": "append('g', 10, SYNC); append('g', 5000, SYNC)",
    "append-then-rename": "append('f', 5000); rename('g', 'n'); fsync('.')",
    "write-past-a-hole": "write('g', 10, 9000); write('g', 10, 5000)",
    "truncate-down": "truncate('big', 5000)",
    "truncate-down-fdatasync": "truncate('big', 100); fdatasync('big')",
    "truncate-up": "append('g', 10); truncate('g', 9000); fsync('.')",
    "truncate-then-append": "truncate('f', 100); append('f', 5000)",
    "shrink-in-place": "write('f', 100); truncate('f', 100)",
    "rewrite": "rewrite('f', 6000)",
    "rewrite-fsync": "rewrite('f', 100); fsync('f')",
    "fallocate-write": "fallocate('n', 8192); write('n', 8192); fdatasync('n')",
    "fallocate-save": "fallocate('t', 5000); write('t', 5000); rename('t', 'f'); fsync('.')",
    "fallocate-keep-size-save": "fallocate('t', 5000, 0, KEEP_SIZE); write('t', 5000); rename('t', 'f'); fsync('.')",
    "punch-a-hole": "fallocate('big', 6000, 100, PUNCH); fsync('big')",
    "save-careless": "rewrite('t', 5000); rename('t', 'f')",
    "save-folder-synced": "rewrite('t', 5000); rename('t', 'f'), fsync('.')",
    "save-file-synced": "rewrite('t', 5000); fsync('t'); rename('t', 'f')",
    "save-careful": "rewrite('t', 5000); fsync('t'); rename('t', 'f'); fsync('.')",
    "save-careful-fdatasync": "rewrite('t', 5000); fdatasync('t'); rename('t', 'f'); fdatasync('.')",
    "save-then-fsync": "rewrite('t', 5000); rename('t', 'f'); fsync('f')",
    "save-then-fdatasync": "rewrite('t', 5000); fsync('t'); rename('t', 'f'); fdatasync('f')",
    "save-to-a-new-name": "rewrite('t', 5000); rename('t', 'n'); fsync('.')",
    "save-with-a-backup": "rewrite('t', 100); fsync('t'); rename('f', 'old'); rename('t', 'f'); fsync('.')",
    "save-then-sync": "rewrite('t', 5000); rename('t', 'f'); syncfs()",
    "save-unnamed": "publish_unnamed('t', 5000); rename('t', 'f'); fsync('.')",
    "create-fsync": "write('n', 100); fsync('n')",
    "create-fdatasync": "write('m', 100); write('n', 100); fdatasync('n')",
    "create-dsync": "write('n', 100, 0, DSYNC)",
    "create-in-a-new-folder": "mkdir('m'); write('m/n', 100); fsync('m/n')",
    "rename-two": "rename('f', 'm'); rename('g', 'n'); fsync('n')",
    "rename-across-sync-target": "rename('d/h', 'e/h'); fsync('e')",
    "rename-across-sync-source": "rename('d/h', 'e/k'); fsync('d')",
    "rename-sync-another-folder": "rename('d/h', 'd/n'); fsync('e')",
    "rename-then-reuse-the-name": "rename('f', 'old'); write('f', 100); fsync('f')",
    "rename-a-folder": "rename('d', 'm'); mkdir('d'); write('d/n', 10); fsync('d/n')",
    "exchange": "append('g', 5000); exchange('f', 'g'); fsync('.')",
    "link": "link('f', 'd/n'); fsync('f'); unlink('f'); fsync('.')",
    "link-a-new-file": "rewrite('t', 100); link('t', 'n'); unlink('t'); fsync('.')",
    "symlink": "symlink('f', 't'); rename('t', 'g'); fsync('.')",
    "unlink": "unlink('f'); unlink('d/h'); fdatasync('d')",
    "unlink-then-create": "unlink('f'); write('f', 100); fsync('f')",
    "remove-a-folder": "unlink('d/h'); rmdir('d'); fsync('.')",
    "move-by-copy": "rewrite('d/f', 5000); unlink('f'); fsync('.')",
    "sync-everything": "append('g', 10); mkdir('m'); write('big', 10); sync()",
}
_SQLITE = {
    f"sqlite-{journal}-{synchronous}": f"connect('{journal}', '{synchronous}'); insert(){'; db.close()' * closes}"
    for journal, synchronous, closes in [
        ("delete", "full", False),
        ("delete", "extra", False),
        ("truncate", "full", False),
        ("persist", "full", False),
        ("memory", "full", False),
        ("off", "off", False),
        ("wal", "normal", False),
        ("wal", "full", True),
    ]
}


def drawn(seed):
    """Six statements, each of which succeeds."""
    random, files, statements = Random(seed), ["f", "g", "d/h"], []
    while len(statements) < 6:
        file, name = random.choice(files), random.choice(["f", "g", "n", "d/h", "d/n"])
        size, at = random.choice([10, 3000, 5000]), random.choice([0, 100, 4096, 6000])
        choices = {
            f"write({name!r}, {size}, {at})": [*files, name],
            f"append({file!r}, {size}{random.choice(['', '', ', DSYNC'])})": files,
            f"rewrite({name!r}, {size})": [*files, name],
            f"truncate({file!r}, {at})": files,
            f"{random.choice(['fsync', 'fdatasync'])}({file!r})": files,
            f"fsync({random.choice('.d')!r})": files,
        }
        others = [each for each in files if each != file]
        if name != file:
            choices[f"rename({file!r}, {name!r})"] = [*others, name]
        if name not in files:
            choices[f"link({file!r}, {name!r})"] = [*files, name]
        if others:
            choices[f"unlink({file!r})"] = others
        statements.append(random.choice(list(choices)))
        files = sorted(set(choices[statements[-1]]))
    return "; ".join(statements)


PROGRAMS = _WRITTEN | _SQLITE | {f"drawn-{seed}": drawn(seed) for seed in range(16)}
