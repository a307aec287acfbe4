"""Every kind of actor, by the name that a `start:` step gives it."""

from harness.engine.actors.base import Actor
from harness.registry import gather

ACTORS: dict[str, type[Actor]] = gather("harness.engine.actors", "ACTORS")
