"""The most telling variations of a run, which a search makes once each before it leaves any to chance."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from harness.compare.commands import Subcommand
from harness.compare.drawing import CONFIRMS, actions_of, is_a_path
from harness.compare.focus import FEEDS, Focus
from harness.compare.mutation import DAYS, Mutator, is_confirmed
from harness.compare.prompts import REFUSALS
from harness.compare.spelling import with_awkward_texts
from harness.compare.trials import Argument, Trial, TrialResult

_PARAMETERS_MAX, _EMPTIED_MAX, _SIBLINGS_MAX = 4, 2, 3
_OTHERS_EARLY, _OTHERS_MAX = 2, 6


class Opener:
    def __init__(self, command: Subcommand, last: TrialResult, focus: Focus, mutator: Mutator) -> None:
        self._command, self._last, self._focus = command, last, focus
        self._mutator, self._drawer, self._speller = mutator, mutator.drawer, mutator.speller(command)
        self._chooser = mutator.edit_chooser(last.trial, last, focus)
        # Other arguments may let a secret out, so they keep the secrets. Other edits start from the plain trial.
        self._trial = self._chooser.files.with_secrets_in_texts() if focus.is_about_secrets else last.trial

    def trials(
        self, sought: Mapping[str, bool], siblings: Sequence[Subcommand], *, is_working: bool
    ) -> Iterator[Trial]:
        """First comes what the code in focus is about. A run that does its work there then gets fuller data."""
        if self._focus.is_about_secrets:
            yield self._trial
        if self._focus.is_about_numbers and not is_working:
            yield with_awkward_texts(self._trial, self._focus)
        yield from self._of_the_arguments(is_working=is_working)
        yield from self._of_the_home(sought)
        if is_working:
            yield from self._with_fuller_data(siblings)
        else:
            yield from self._towards_the_work()

    def _of_the_arguments(self, *, is_working: bool) -> Iterator[Trial]:
        trial, command, focus, drawer = self._trial, self._command, self._focus, self._drawer
        actions = [
            (each, name) for each in command.parameters for name in actions_of(each) if focus.weight(name) >= FEEDS
        ]
        for parameter, name in [] if is_working else sorted(actions, key=lambda each: -focus.weight(each[1]))[:3]:
            yield drawer.with_action(trial, command, parameter, name)
        parameters = [each for each in command.parameters if focus.weight(each.name) >= FEEDS]
        parameters.sort(key=lambda each: -focus.weight(each.name))
        for parameter in parameters[:_PARAMETERS_MAX]:
            if trial.without([parameter.name]) != trial and not parameter.is_required:
                # With nothing in its place, a command that edits a record may have no work left.
                fuller = self._mutator.with_options_that_have_worked(trial) if is_working else trial
                yield fuller.without([parameter.name])
                if not is_working:
                    continue
            yield drawer.with_parameter(trial, command, parameter, focus.literals)
        free = [each for each in parameters if each.metavar and not each.choices]
        for parameter in free[:_EMPTIED_MAX] if is_working else ():
            # A test of its truth takes either for none at all.
            drawn = drawer.with_parameter(trial, command, parameter)
            is_a_number = any(each.parameter == parameter.name and each.values[0].isdigit() for each in drawn.arguments)
            yield drawn.with_arguments(Argument(parameter.name, ("0" if is_a_number else "",)))
        yield from _some(3 * any(map(is_a_path, parameters)), lambda: drawer.of_one_file(trial, command))

    def _of_the_home(self, sought: Mapping[str, bool]) -> Iterator[Trial]:
        chooser = self._chooser
        yield from chooser.files.with_sought_files(sought)
        for lacking in chooser.files.without_named_files():
            yield from dict.fromkeys([lacking, lacking.without(CONFIRMS)])
        if self._focus.is_about_links:
            yield chooser.files.with_links(self._trial)
        if self._focus.wants_errors and self._last.status == 0:
            yield from _some(6, chooser.files.failing)
            yield from _some(3, chooser.files.damaged)
        yield from chooser.records.with_keys_that_the_code_reads()

    def _towards_the_work(self) -> Iterator[Trial]:
        trial, focus, speller = self._trial, self._focus, self._speller
        yield self._chooser.files.with_twins_of_what_it_names()
        yield from speller.naming_others(trial, focus)[:_OTHERS_EARLY]
        yield from _some(4, lambda: speller.naming_a_thing(trial, focus))
        yield from speller.begun(trial, focus)

    def _with_fuller_data(self, siblings: Sequence[Subcommand]) -> Iterator[Trial]:
        trial, command, focus, last = self._trial, self._command, self._focus, self._last
        mutator, speller = self._mutator, self._speller
        if trial.answers or is_confirmed(trial):
            yield from (trial.without(CONFIRMS)._replace(answers=(*trial.answers[:-1], each)) for each in REFUSALS)
        yield with_awkward_texts(trial, focus)
        days = DAYS if focus.differs_in_time else DAYS[:2] if focus.is_about_time else ()
        yield from (trial._replace(days_later=each) for each in days)
        yield from _some(5 * focus.is_about_text, lambda: speller.respelt(trial, focus))
        yield from self._chooser.openings()
        others = speller.naming_others(trial, focus)
        yield from others[:_OTHERS_EARLY]
        yield self._with_several(others[:2])
        yield from speller.begun(trial, focus)
        yield mutator.with_options_that_have_worked(trial)
        yield mutator.repeated(last)
        again = trial._replace(home=last.home or trial.home, edits=())
        yield speller.lengthened(again, focus)
        if created := [path for op, path in last.calls if op == "create" and path in dict(last.effect.places)]:
            yield again._replace(edits=self._chooser.files.private(created))
        yield mutator.with_other_values(command, again, focus)
        for sibling in siblings[:_SIBLINGS_MAX]:
            yield trial._replace(command=sibling.name).without(_lacking(sibling, trial))
        if mutator.profiles(trial) and not trial.driver:
            yield mutator.in_a_profile(command, trial)
        switches = [each for each in command.parameters if not each.metavar]
        for switch in sorted(switches, key=lambda each: -focus.weight(each.name))[:_PARAMETERS_MAX]:
            yield self._drawer.with_parameter(trial, command, switch)
        yield from others[_OTHERS_EARLY:_OTHERS_MAX]
        # A result that is no longer checked shows only when a step fails.
        yield from _some(4, self._chooser.files.failing)
        yield from _some(2, self._chooser.files.damaged)

    def _with_several(self, others: Sequence[Trial]) -> Trial:
        """A parameter that takes many values gets those of the others too, since a loop may end after the first."""
        many = {each.name for each in self._command.parameters if each.takes_many}
        values = defaultdict[str, list[str]](list)
        for argument in (each for trial in (self._trial, *others) for each in trial.arguments):
            values[argument.parameter] += argument.values
        return self._trial.with_arguments(*(Argument(name, tuple(dict.fromkeys(values[name]))) for name in many))


def _lacking(command: Subcommand, trial: Trial) -> set[str]:
    return {each.parameter for each in trial.arguments} - {each.name for each in command.parameters}


def _some(count: int, way: Callable[[], Trial]) -> list[Trial]:
    return list(dict.fromkeys(way() for _ in range(count * 3)))[:count]
