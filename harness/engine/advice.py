"""Tests advice by following it. Only the target's declared verbs are ever run, and never through a shell."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.backends import layout
from harness.engine.command import Command
from harness.engine.stage import Stage
from harness.engine.user_edits import obstacle_made_by_hand
from harness.facts.base import FACTS
from harness.history import Claimed, Expected, Followed, Note, Step, Trouble
from harness.targets.model import Advice, TargetFile
from harness.targets.patterns import match_words
from harness.world.model import DEFAULT_PROFILE

Advised = tuple[Claimed, Advice]


@dataclass(frozen=True)
class Request:
    verb: str
    profile: str
    values: dict[str, str]


def parse_advice(target: TargetFile, text: str) -> Request | None:
    try:
        program, *words = layout.split_line(text)
    except ValueError:
        return None
    profile, count = DEFAULT_PROFILE, len(target.profile_arguments)
    if count and (chosen := match_words(target.profile_arguments, words[:count])):
        profile, words = chosen["profile"], words[count:]
    for verb in target.verbs if program == target.program else ():
        for template in (target.arguments_of(verb), *target.verbs[verb].also_written):
            if (values := match_words(template, words)) is not None:
                return Request(verb, profile, values)
    return None


def pending_advice(stage: Stage) -> list[Claimed]:
    """Returns the advice that the user has been told to follow now, and has not followed yet."""
    command = _last_unprompted(stage)
    return [claimed for claimed, advice in _advice_of(command) if not advice.for_later] if command else []


def follow_advice(stage: Stage) -> None:
    if command := _last_unprompted(stage):
        _follow(stage, command, _advice_of(command), ())


def _last_unprompted(stage: Stage) -> Command | None:
    """Returns the last command, unless it was itself advised. Only its advice is about the home's present state."""
    command = stage.commands.last_finished
    return None if command and any(each.command == command.name for each in stage.history.of(Followed)) else command


def _advice_of(command: Command) -> list[Advised]:
    shown = (each for each in command.claimed if each.stream == "terminal" and not command.was_killed)
    return [(each, advice) for each in shown if (claim := command.claims.get(each.claim)) and (advice := claim.advice)]


def _follow(stage: Stage, source: Command, lines: list[Advised], earlier: tuple[str, ...]) -> None:
    """Runs each advised command, and then the commands that those advise. No claim's advice is followed twice."""
    by_command: dict[str, list[Advised]] = {}
    for claimed, advice in lines:
        by_command.setdefault(claimed.values.get("command", ""), []).append((claimed, advice))
    for alike in by_command.values():
        request = _request(stage, source, alike[0][0])
        if request and _do_first(stage, {first for _, advice in alike for first in advice.first}):
            command = _run(stage, request, alike)
            taken = (*earlier, *(claimed.claim for claimed, _ in alike))
            further = [each for each in _advice_of(command) if each[0].claim not in taken and not each[1].for_later]
            _follow(stage, command, further, taken)


def _run(stage: Stage, request: Request, lines: list[Advised]) -> Command:
    if stage.setting.target.file.verbs[request.verb].restores:
        stage.audit()  # A restore would hide what the commands before it have lost.
    stage.history.add(Step(text=f"as advised, run `{request.verb}`"))
    command = stage.commands.start(request.verb, request.profile, request.values, name=None)
    for claimed, _ in lines:
        stage.history.add(Followed(command=command.name, claimed_at=claimed.at))
    stage.commands.finish(command)
    for claimed, advice in lines:
        values = claimed.values | request.values
        for fact in advice.promises:
            if missing := [name for name in FACTS[fact].needs if name not in values]:
                evidence = {"nonsense": f"nothing had been done about any {missing[0]}"}
            else:
                evidence = stage.observer.observe(fact, values, claimed.profile, command)
            stage.history.add(
                Expected(command=command.name, fact=fact, values=values, evidence=evidence, promised_at=claimed.at)
            )
    return command


def _request(stage: Stage, source: Command, claimed: Claimed) -> Request | None:
    if "command" not in claimed.values:
        return Request(source.verb_name, source.profile, source.values)
    request = parse_advice(stage.setting.target.file, claimed.values["command"])
    if request is None or request.profile not in stage.setting.world.homes or stage.setting.target.lacks(request.verb):
        text = f"the advice `{claimed.values['command']}` is none of the target's verbs, so it was not followed"
        stage.history.add(Trouble(text=text))
        return None
    return request


def _do_first(stage: Stage, first: Collection[str]) -> bool:
    if "lift-faults" in first:
        if obstacle := stage.setting.given.lasting_obstacle() or obstacle_made_by_hand(stage):
            stage.history.add(Note(text=f"advice to try again was not followed, as {obstacle}"))
            return False
        stage.faults.lift_all()
    if first:
        # A lock holder or a scanner is a fault too. A writer is not, unless it is paused.
        for player in stage.actors.by_name.values():
            if player.is_alive and ("stop-holders" in first or not player.is_writer or player.process.stopped):
                stage.history.add(Step(text=f"as advised, {player.name} stops"))
                stage.actors.stop(player)
    if "stop-holders" in first:
        stage.commands.stop_servers()
    return True
