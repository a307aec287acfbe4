"""Reads a target file of format 1 as one of format 2."""

from pydantic import TypeAdapter, ValidationError

from harness.document import Mistake, Table
from harness.targets.model import TargetFile


def upgrade_keys(document: Table) -> bool:
    """Drops `strict` and renames `lenient`. Returns whether the file allows every addition."""
    if int(document.get("format", 1)) > 1:
        for key, advice in (("strict", "delete it"), ("lenient", "call it `installed`")):
            if key in document:
                raise Mistake(document.lines[key], f"format 2 has no `{key}`; {advice}")
        return False
    if "lenient" in document:
        document["installed"], document.lines["installed"] = document.pop("lenient"), document.lines["lenient"]
    try:
        return not TypeAdapter(bool).validate_python(document.pop("strict", None) or False)
    except ValidationError:
        raise Mistake(document.lines["strict"], "`strict` must be true or false") from None


def made_permissive(target: TargetFile, *, inherits_volatile: bool) -> TargetFile:
    """Spells out what format 1 allowed without `strict: true`."""
    comments = [f"{document}:#" for document in target.documents]
    volatile = (*target.volatile, *comments, *(target.installed if inherits_volatile else ()))
    return target.model_copy(update={"volatile": volatile, "adds": ("*", "*:*"), "tightens": ("*",)})
