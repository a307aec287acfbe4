"""A world, an actor, a fault and a fact for buku."""

import errno
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from harness.backends.events import Answer, Call, Decision, Watcher, ops
from harness.engine.actors.base import Place, Writer, requests, say
from harness.engine.faults.base import Fault, Site
from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence
from harness.packs import Pack
from harness.world.model import Given, World

_TABLE = """CREATE TABLE bookmarks (
    id integer PRIMARY KEY, URL text NOT NULL UNIQUE, metadata text DEFAULT '', tags text DEFAULT ',',
    desc text DEFAULT '', flags integer DEFAULT 0
)"""


class Bookmarks(Given):
    bookmarks: int = 3

    database_name: ClassVar[str] = ".local/share/buku/bookmarks.db"

    def build(self, folder: Path, **options: Any) -> World:
        world = super().build(folder, **options)
        (database := world.root / self.database_name).parent.mkdir(parents=True)
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(_TABLE)
            urls = [[f"https://example.org/{number}"] for number in range(self.bookmarks)]
            connection.executemany("INSERT INTO bookmarks (URL) VALUES (?)", urls)
        return world


class Browser(Writer):
    def describe(self) -> str:
        return "saves bookmarks"

    def play(self, place: Place) -> None:
        say("ready")
        for request in requests():
            url = f"https://example.org/{request['id']}"
            say("intent", rows=[{"table": "bookmarks", "key": ["URL"], "values": {"URL": url}}])
            try:
                with closing(sqlite3.connect(place.database)) as connection, connection:
                    connection.execute("INSERT INTO bookmarks (URL) VALUES (?)", [url])
                say("acknowledged")
            except sqlite3.Error as error:
                say("indeterminate", error=str(error))
            say("ready")


class FailingDisk(Fault):
    ops = ops("write")

    def describe(self) -> str:
        return "the target's writes to the home fail"

    def arm(self, site: Site) -> Watcher:
        return _Refuser(site)


class _Refuser(Watcher):
    ops = FailingDisk.ops

    def __init__(self, site: Site) -> None:
        self._site = site

    def before(self, call: Call) -> Decision:
        if self._site.is_target(call.process) and call.path.startswith(f"{self._site.root}/"):
            self._site.fired("a write failed")
            return Answer(-errno.EIO)
        return None


class Bookmarked(Fact):
    needs = ("url",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"found": scene.now().value("SELECT count(*) FROM bookmarks WHERE URL = :url", values)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return None if evidence["found"] else f"there is no bookmark for {values['url']}"


PACK = Pack(
    worlds={"bookmarks": Bookmarks},
    actors={"browser": Browser},
    faults={"failing-disk": FailingDisk},
    facts={"bookmarked": Bookmarked()},
    targets={"buku": Path(__file__).with_name("buku.target.yaml")},
    scenarios={"buku": Path(__file__).with_name("scenarios")},
)
