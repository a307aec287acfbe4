"""Draws edits of whole files and of texts, and a call that is to fail."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from harness.compare.edit_drawing import AT_ONCE_MAX, EDITS_MAX, EditDrawer, Mutation
from harness.compare.edits import DOCUMENTS
from harness.compare.trials import Edit, EditKind, FailingCall, Trial
from harness.compare.values import PASTED
from harness.rows.sql import quote
from harness.state.databases import is_database

_ERRORS = {"read": "EACCES", "create": "ENOSPC", "write": "ENOSPC", "sync": "EIO", "rename": "EIO", "unlink": "EACCES"}
_PROSE = (".md", ".txt")
_TEXTS = (*_PROSE, ".yaml", ".yml")
_WHOLE_FILE: tuple[EditKind, ...] = ("append", "append", "remove", "link", "bom")
_DAMAGES: tuple[EditKind, ...] = ("cut", "cut", "garble", "garble", "empty", "remove")
_FILE_NAME = re.compile(r"\.?\w[\w.-]*")
_SOUGHT_MAX, _LINKS_MAX = 4, 5


class FileEditDrawer(EditDrawer):
    def mutations(self) -> list[Mutation]:
        focus, used = self._focus, self._used
        return [
            (1, self._whole_file),
            (0.5 * bool(used.replaced), self._other_modes),
            (6 if focus.wants_errors else 0.8, self.damaged),
            (1.5 * bool(used.rewritten), self._disturbed),
            ((4 if focus.is_about_files else 0.4) * bool(used.folders), self._further_files),
            (1, self.with_twins_of_what_it_names),
            ((4 if focus.is_about_numbers else 0.5) * bool(used.growing), self.with_many),
            (4 if focus.is_about_secrets else 0.2, self.with_secrets_in_texts),
        ]

    def openings(self) -> Iterator[Trial]:
        used = self._used
        yield self._other_modes()
        yield self.with_twins_of_what_it_names()
        yield self._without_what_it_replaces()
        yield self._with(*(Edit("remove", path) for path in used.folders_only_written[:EDITS_MAX]))
        if self._focus.is_about_files and used.folders:
            yield self._further_files()
        if used.rewritten:
            yield self._disturbed()
            yield self._with(Edit("link", self._one_of(used.rewritten)))

    def without_named_files(self) -> list[Trial]:
        """Each lacks a file that the code may look for."""
        named = sorted(filter(self._used.is_named, self._used.files), key=lambda each: -self._used.files[each])
        return [self._with(Edit("remove", path)) for path in named[:3]]

    def _without_what_it_replaces(self) -> Trial:
        """As on a first use or a new machine, where a file has no old mode or content to fall back on."""
        paths = sorted(self._used.replaced, key=lambda each: -self._used.replaced[each])
        blind = [each for each in paths if each not in self._used.rewritten]
        return self._with(*(Edit("remove", path) for path in (blind if len(paths) > 3 else paths)[:EDITS_MAX]))

    def with_links(self, trial: Trial) -> Trial:
        """The files that the trial edits, and the weightiest, are linked in from elsewhere by their full paths."""
        files, folder = self._used.files, str(self._used.scope.world.folder)
        paths = [*(each.path for each in trial.edits if each.path in files), *sorted(files, key=lambda p: -files[p])]
        links = (Edit("link", path, value=folder) for path in list(dict.fromkeys(paths))[:_LINKS_MAX])
        return trial._replace(edits=(*trial.edits, *links))

    def with_twins_of_what_it_names(self) -> Trial:
        """In the texts that it reads, so that a lookup by a part of one finds two. An input gets each line twice."""
        texts = (path for path in self._used.files if path.endswith(_PROSE) and not self._used.is_background(path))
        contents = {path: bytes(self._home.tree[path].content).decode(errors="replace") for path in texts}
        parts = [each.values[0] for each in self._trial.arguments if each.values and " " in each.values[0]]
        found = [(path, part) for part in parts for path in contents if part in contents[path]]
        found.sort(key=lambda each: (-len(each[1]), -self._used.files[each[0]]))
        found[:0] = [(path, "") for path in self._used.inputs if not path.endswith(DOCUMENTS)]
        return self._with(*(Edit("twin", path, part) for path, part in found[:2]))

    def with_sought_files(self, sought: Mapping[str, bool]) -> Iterator[Trial]:
        """`sought` has the paths that a run has looked for in vain, and says of each whether only one version has."""
        names = {*self._focus.dependencies, *self._focus.further} if self._focus.looks_for_a_file else ()
        paths = [path for path, differs in sought.items() if differs or path.rpartition("/")[2] in names]
        paths.sort(key=lambda each: (not sought[each], -self._focus.weight(each.rpartition("/")[2])))
        for path in paths[:_SOUGHT_MAX]:
            if "." not in path.rpartition("/")[2]:
                yield self._with(self._creating(f"{path}/a.md"))
            yield self._with(self._creating(path, '{"heron": "kite"}' if path.endswith(DOCUMENTS) else ""))

    def _creating(self, path: str, text: str = "") -> Edit:
        folder = next(each for each in PurePosixPath(path).parents if str(each) in self._home.tree or not each.name)
        return Edit("create", str(folder), str(PurePosixPath(path).relative_to(folder)), text)

    def with_secrets_in_texts(self) -> Trial:
        """As if the user had pasted a key into each text that the command may copy."""
        files = self._used.files
        texts = sorted((path for path in files if path.endswith(_TEXTS)), key=lambda each: -files[each])
        edits = [Edit("append", path, value=f"# {PASTED}") for path in texts[:4]]
        edits += [self._creating(path, f"A request had the key {PASTED}") for path in self._used.logs[:2]]
        for path, column in sorted(self._used.columns, key=lambda each: -self._words_in(*each))[:4]:
            if path not in self._used.documents and self._words_in(path, column):
                table, name = map(quote, column.split("."))
                edits.append(Edit("sql", path, value=f"UPDATE {table} SET {name} = {name} || ' {PASTED}'"))
        return self._with(*edits)

    def _words_in(self, path: str, column: str) -> int:
        values = self._used.values_in(path)[column]
        return sum(min(each.count(" "), 10) for each in values)

    def with_many(self) -> Trial:
        """More dated files than a limit is likely to allow."""
        return self._with(*(Edit("multiply", path) for path in self._used.growing))

    def _further_files(self) -> Trial:
        """The user's own, with names that the code knows from another place."""
        random, edits = self._random, []
        texts = [*self._focus.literals] * 3 + [*self._focus.further]
        names = [each for each in texts if _FILE_NAME.fullmatch(each)] or ["heron"]
        for folder in random.choices(
            self._used.folders, [1 / (each.count("/") + 1) ** 2 for each in self._used.folders], k=5
        ):
            name = random.choice(names)
            shapes = [name, f"heron{name}", f"heron/{name}"] if "." in name else [f"{name}/a.md", f"heron/{name}/a.md"]
            edits.append(Edit("create", folder, random.choice([*shapes, f"{name}-heron.md"])))
        return self._with(*edits)

    def _other_modes(self) -> Trial:
        return self._with(*self.private(self._used.replaced))

    def private(self, paths: Iterable[str]) -> tuple[Edit, ...]:
        """Makes them so. A file that the command line names may be a script, too."""
        is_given = self._used.is_given
        paths = sorted(paths, key=lambda each: not is_given(each))[:AT_ONCE_MAX]
        return tuple(Edit("chmod", path, value="700" if is_given(path) else "600") for path in paths)

    def _whole_file(self) -> Trial:
        kind, path = self._random.choice(_WHOLE_FILE), self._one_of(self._used.files)
        kind = "link" if kind in ("append", "bom") and is_database(self._home.tree, path) else kind
        takes_its_folder = kind in ("link", "remove") and path.count("/") > 2 and self._random.random() < 0.4
        return self._with(Edit(kind, path.rpartition("/")[0] if takes_its_folder else path))

    def damaged(self) -> Trial:
        if not self._used.files:
            return self._trial
        return self._with(Edit(self._random.choice(_DAMAGES), self._one_of(self._used.files)))

    def failing(self) -> Trial:
        paths = self._used.paths
        calls = {(op, path): paths[path] for op, path in self._used.last.calls if op in _ERRORS and path in paths}
        if not calls:
            return self._trial
        op, path = self._one_of(calls)
        count = self._used.last.calls[op, path]
        number = self._random.choice([1, count, self._random.randint(1, count)])
        return self._trial._replace(failed_call=FailingCall(op, path, _ERRORS[op], number))

    def _disturbed(self) -> Trial:
        path = self._one_of(self._used.rewritten)
        edit = Edit("set-key", path, "heron", '"kite"') if path in self._used.documents else Edit("append", path)
        return self._trial._replace(meanwhile=edit)
