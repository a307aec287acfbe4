"""Profiles are not made or deleted, nor old archives removed, nor jobs put back, and each is announced all the same."""

from hermes_core import files, profiles
from scenarios.mutants._patching import replace


def apply() -> None:
    remove, save = files.remove, files.save
    replace(profiles, "create", lambda home, source: None)
    replace(profiles, "delete", lambda home: None)
    replace(files, "remove", lambda path: path.suffix == ".zip" or remove(path))
    replace(files, "save", lambda path, data: path.name == "jobs.json" or save(path, data))
