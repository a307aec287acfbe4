"""All that knows Hermes Agent. It uses nothing that another package's pack could not."""

from pathlib import Path

from harness.packs import Pack
from harness.packs.hermes import happenings, snapshots, writers
from harness.packs.hermes.facts import backups, checkout, database, export, gateway, memory, profiles, restore
from harness.packs.hermes.world.build import OwnSource, Synthetic

_HERE = Path(__file__).parent

PACK = Pack(
    worlds={"synthetic": Synthetic, "own-source": OwnSource},
    facts={
        **backups.FACTS,
        **checkout.FACTS,
        **database.FACTS,
        **export.FACTS,
        **gateway.FACTS,
        **memory.FACTS,
        **profiles.FACTS,
        **restore.FACTS,
    },
    actors={
        **writers.ACTORS,
        "agent": f"{__name__}.agents:Agent",
        "agent-gateway": f"{__name__}.agents:AgentGateway",
    },
    steps={"stress": f"{__name__}.stressing:Stress"},
    backups={"snapshot": snapshots.Snapshots(), "archive": snapshots.Archives()},
    happenings=happenings.HAPPENINGS,
    targets={name: _HERE / f"targets/{name}.target.yaml" for name in ("hermes", "reference")},
    # It is found by path, since a user's own package of that name would win an import.
    scenarios={"reference": _HERE.parents[2] / "scenarios"},
    baselines={path.stem: path for path in (_HERE / "baselines").glob("*.yaml")},
    commands={name: f"{__name__}.commands.{name}:{name}" for name in ("containers", "new", "stress", "synth")},
    drawings=dict.fromkeys(("synthetic", "own-source"), f"{__name__}.drawing:DRAWING"),
    source_trees={"hermes": f"{__name__}.install:describe_tree"},
)
