"""Builds the image from the code that is installed here, or finds the one that was built from the same code."""

import hashlib
import io
import os
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from docker import DockerClient
from docker.errors import BuildError

from harness.errors import CannotJudge

_PACKAGES = ("harness", "hermes_core", "pytest_hermes_harness", "scenarios")
_CONTEXT = Path(__file__).parent / "context"
_LOG_LINES_SHOWN = 15


def image_for(client: DockerClient) -> str:
    base, context = os.environ.get("HERMES_HARNESS_DOCKER_BASE", ""), _context()
    tag = f"hermes-harness:{hashlib.sha256(base.encode() + context).hexdigest()[:16]}"
    if client.images.list(name=tag):
        return tag
    print(f"Building the image {tag}", file=sys.stderr)
    try:
        client.images.build(
            fileobj=io.BytesIO(context),
            custom_context=True,
            tag=tag,
            buildargs={"BASE": base} if base else {},
            rm=True,
            forcerm=True,
        )
    except BuildError as error:
        log = "".join(str(each.get("stream", "")) for each in error.build_log if isinstance(each, dict))
        ending = "\n".join(log.splitlines()[-_LOG_LINES_SHOWN:])
        raise CannotJudge(f"cannot build the image: {error.msg}\n{ending}") from None
    return tag


def archive(members: dict[str, bytes]) -> bytes:
    """Returns a tar archive with no times or owners, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in sorted(members.items()):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _context() -> bytes:
    members = {name: _CONTEXT / name for name in ("Dockerfile", "pyproject.toml", "constraints.txt")} | dict(_sources())
    return archive({name: path.read_bytes() for name, path in members.items()})


def _sources() -> Iterator[tuple[str, Path]]:
    for package in _PACKAGES:
        folder = Path(__file__).parents[3] / package
        for path in folder.rglob("*"):
            if path.is_file() and "__pycache__" not in path.relative_to(folder).parts:
                yield str(path.relative_to(folder.parent)), path
