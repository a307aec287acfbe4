"""Writes tiny wheels.

A world's checkout has a copy of this file as its build backend, so that `pip install -e .` needs nothing from the
network. It may therefore import only the standard library.
"""

import base64
import hashlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from zipfile import ZipFile, ZipInfo


def write_wheel(
    folder: Path,
    name: str,
    version: str,
    files: Mapping[str, str],
    *,
    requires: Sequence[str] = (),
    scripts: Mapping[str, str] | None = None,
) -> Path:
    stem = f"{module_name(name)}-{version}"
    info = f"{stem}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: all"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    members = {
        **files,
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: hermes-harness\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if scripts:
        entries = "".join(f"{script} = {function}\n" for script, function in scripts.items())
        members[f"{info}/entry_points.txt"] = f"[console_scripts]\n{entries}"
    record = "".join(f"{path},sha256={_digest(text)},{len(text.encode())}\n" for path, text in members.items())
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n"
    wheel = folder / f"{stem}-py3-none-any.whl"
    folder.mkdir(exist_ok=True)
    with ZipFile(wheel, "w") as archive:
        for path, text in members.items():
            archive.writestr(ZipInfo(path), text)
    return wheel


def write_editable_wheel(folder: Path, tree: Path, path_lines: str) -> Path:
    """`path_lines` is the text of a `.pth` file that puts the tree on the import path."""
    project = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    files = {"_checkout.pth": path_lines}
    return write_wheel(
        folder, project["name"], project["version"], files, requires=project["dependencies"], scripts=project["scripts"]
    )


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """The hook of PEP 660."""
    return write_editable_wheel(Path(wheel_directory), Path.cwd(), import_lines(Path.cwd())).name


def import_roots(tree: Path) -> list[Path]:
    return [tree, tree / "src"] if (tree / "src").is_dir() else [tree]


def import_lines(tree: Path) -> str:
    """For a `.pth` file. In ASCII, because Python reads those in the locale's encoding."""
    return "".join(f"import sys; sys.path.append({str(root)!a})\n" for root in import_roots(tree))


def module_name(distribution: str) -> str:
    return re.sub(r"[-_.]+", "_", distribution).lower()


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
