"""Writers whose every write is a whole turn of the agent. A target with no `writer` gets the built-in one."""

from harness.engine.actors.base import Actor
from harness.engine.stage import Stage
from harness.engine.steps import perform
from harness.packs.hermes.writers import Desktop

# What a turn rewrites beside the rows that are in the ledger. A copy may catch each at any of its values.
_SESSION_COLUMNS = (
    *("*_count", "*_tokens", "*cost*", "billing_*", "pricing_version", "last_*", "model*", "system_prompt*"),
    *("title*", "ended_at", "end_reason", "expiry_finalized", "cwd", "git_*"),
)
_TABLES = ("session_model_usage", "session_turn_leases", "compression_locks", "gateway_*", "delivery_obligations")
_GATEWAY_FILES = ("sessions/sessions.json", "channel_directory.json", "state/gateway.*", "cron/ticker_*")


class Agent(Desktop):
    """Talks at the prompt, with a scripted model. Each write is a question, a tool's call and result, and an answer."""

    def describe(self) -> str:
        return "is in a conversation, " + ("idle" if self.idle else "taking turns")


class AgentGateway(Agent):
    """The same turns, which reach the program's gateway as private messages."""


def allow_side_effects(agent: Agent, stage: Stage) -> None:
    """Allows a real agent to create its stores as it starts, and to keep its own records of each turn."""
    if stage.setting.target.writer(stage.setting.world, agent.profile, agent.start):
        allowed = stage.inventory.allowed
        allowed.additions.add(["*", "*:*"])
        allowed.changes.add(f"state.db:sessions.{column}" for column in _SESSION_COLUMNS)
        allowed.changes.add([*(f"state.db:{table}" for table in _TABLES), *_GATEWAY_FILES])
        allowed.routine.add(_GATEWAY_FILES)


@perform.register
def _start(step: Agent, stage: Stage) -> None:
    allow_side_effects(step, stage)
    perform.dispatch(Actor)(step, stage)
