"""Makes a trial that is a little different from another."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.drawing import CONFIRMS, Drawer, actions_of, examples_in, is_a_path
from harness.compare.edit_choice import EditChooser, Mutation
from harness.compare.focus import FEEDS, Focus
from harness.compare.place import Scope
from harness.compare.prompts import REFUSALS
from harness.compare.spelling import Speller, prose_in, with_awkward_texts
from harness.compare.trials import Argument, Edit, Trial, TrialResult
from harness.compare.vocabulary import HomeVocabulary
from harness.compare.yields import Yields

_OFFERED = re.compile(r": ((?:[\w./-]+, )+[\w./-]+)")
_DAYS = (45, 2, 400, 10, 120, 0.1)
_CHOICES, _RENAMED_MAX, _OPENING_PARAMETERS_MAX = 5, 6, 4


class Mutator:
    def __init__(
        self, corpus: Corpus, drawer: Drawer, vocabulary: HomeVocabulary, scope: Scope, settings: Mapping[str, object]
    ) -> None:
        self._corpus, self._drawer, self._vocabulary, self._scope = corpus, drawer, vocabulary, scope
        self._random = drawer.random
        self._speller = partial(Speller, corpus=corpus, vocabulary=vocabulary, random=drawer.random)
        self._edit_chooser = partial(
            EditChooser, corpus=corpus, vocabulary=vocabulary, scope=scope, settings=settings, random=drawer.random
        )
        self._uses = Counter[tuple[str, str]]()
        """How often each parameter of each command has been drawn."""

    def repaired(self, command: Subcommand, failed: TrialResult) -> Trial:
        """Another try at one that did no work. Its output may name a missing option, or the values that would do."""
        trial, random = failed.trial._replace(answers=(), seed=self._random.randrange(1 << 30)), self._random
        said = " ".join(failed.output.rpartition("error:")[2].splitlines()[-8:])
        given = {each.parameter for each in trial.arguments}
        words, hints = set(said.replace("_", "-").replace("'", " ").replace(",", " ").split()), examples_in(said)
        named = [each for each in command.parameters if {each.name, each.name.strip("-")} & words]
        missing = [each for each in named if each.name not in given]
        blamed = [each.parameter for each in trial.arguments if any(value in said for value in each.values if value)]
        offered = _OFFERED.search(said)
        if offered and (values := [each for each in command.parameters if each.name in blamed]):
            name, value = random.choice(values).name, random.choice(offered[1].split(", "))
            return trial.with_arguments(Argument(name, (value,), "offered"))
        choices = missing or [each for each in command.parameters if each.name in blamed]
        if not choices or random.random() < 0.2:
            trial = self._drawer.trial(command, trial.home, options=1.5 / max(len(command.parameters), 4))
            return trial._replace(profile=failed.trial.profile, days_later=failed.trial.days_later)
        others = (self._drawer.with_parameter(trial, command, random.choice(choices), hints) for _ in range(6))
        return next((each for each in others if each.words() != trial.words()), trial)

    def openings(
        self, command: Subcommand, last: TrialResult, focus: Focus, sought: Mapping[str, bool], *, is_working: bool
    ) -> Iterator[Trial]:
        """First comes what the code in focus is about. A run that does its work there then gets fuller data."""
        trial, chooser, speller = last.trial, self._edit_chooser(last.trial, last, focus), self._speller(command)

        def some(count: int, way: Callable[[], Trial]) -> list[Trial]:
            return list(dict.fromkeys(way() for _ in range(count * 3)))[:count]

        if focus.is_about_secrets:
            yield (trial := chooser.with_secrets_in_texts())
        actions = [
            (each, name) for each in command.parameters for name in actions_of(each) if focus.weight(name) >= FEEDS
        ]
        for parameter, name in [] if is_working else sorted(actions, key=lambda each: -focus.weight(each[1]))[:3]:
            yield self._drawer.with_action(trial, command, parameter, name)
        parameters = [each for each in command.parameters if focus.weight(each.name) >= FEEDS]
        for parameter in sorted(parameters, key=lambda each: -focus.weight(each.name))[:_OPENING_PARAMETERS_MAX]:
            if trial.without([parameter.name]) != trial and not parameter.is_required:
                # With nothing in its place, a command that edits a record may have no work left.
                yield (self._with_options_that_have_worked(trial) if is_working else trial).without([parameter.name])
                if not is_working:
                    continue
            yield self._drawer.with_parameter(trial, command, parameter, focus.literals)
        yield from some(3 * any(map(is_a_path, parameters)), lambda: self._drawer.of_one_file(trial, command))
        yield from chooser.with_sought_files(sought)
        for lacking in chooser.without_named_files():
            yield from dict.fromkeys([lacking, lacking.without(CONFIRMS)])
        if focus.wants_errors and last.status == 0:
            yield from some(6, chooser.failing)
            yield from some(3, chooser.damaged)
        yield from chooser.with_keys_that_the_code_reads()
        if not is_working:
            yield from some(4, lambda: speller.naming_a_thing(trial, focus))
            return
        if trial.answers or _is_confirmed(trial):
            yield from (trial.without(CONFIRMS)._replace(answers=(*trial.answers[:-1], each)) for each in REFUSALS)
        yield with_awkward_texts(trial, focus)
        days = _DAYS if focus.differs_in_time else _DAYS[:2] if focus.is_about_time else ()
        yield from (trial._replace(days_later=each) for each in days)
        yield from some(5 * focus.is_about_text, lambda: speller.respelt(trial, focus))
        yield from chooser.openings()
        yield from speller.begun(trial, focus)
        yield self._with_options_that_have_worked(trial)
        yield self.repeated(last)
        yield self._values(command, trial._replace(home=last.home or trial.home, edits=()), focus)
        if self._profiles(trial) and not trial.driver:
            yield self._in_a_profile(command, trial)
        switches = [each for each in command.parameters if not each.metavar]
        for switch in sorted(switches, key=lambda each: -focus.weight(each.name))[:_OPENING_PARAMETERS_MAX]:
            yield self._drawer.with_parameter(trial, command, switch)

    def mutated(
        self, command: Subcommand, trial: Trial, last: TrialResult | None, focus: Focus, yields: Yields
    ) -> Trial:
        """`last` is a run of it or of a near relative, which shows the files that it uses."""
        random, speller = self._random, self._speller(command)
        has_options = len(command.parameters) > 1
        if last and last.status != 0 and trial.edits and random.random() < 0.5:
            trial = trial._replace(edits=())  # It may be these that keep it from working, whatever its arguments.
        ways: list[Mutation] = [
            (7 if has_options else len(command.parameters) * 3, lambda: self._parameter(command, trial, focus)),
            (2 * bool(trial.arguments), lambda: self._values(command, trial, focus)),
            ((10 if focus.is_about_text else 3) * bool(trial.arguments), lambda: speller.respelt(trial, focus)),
            (3 * bool(trial.arguments), lambda: speller.naming_a_thing(trial, focus)),
            (1 * bool(prose_in(trial)), lambda: with_awkward_texts(trial, focus)),
            (0.7 * (len(trial.arguments) > 1), lambda: self._drawer.of_one_row(trial)),
            (2 * (len(command.parameters) > 2), lambda: self._drawer.of_one_file(trial, command)),
            (2 * has_options, lambda: self._with_options_that_have_worked(trial)),
            (2 * _is_confirmed(trial), lambda: self._unconfirmed(trial)),
            (1.5 * bool(trial.arguments), lambda: self._without_an_option(command, trial, focus)),
            (2, lambda: self._elsewhere(command, trial)),
            (
                5 if focus.is_about_time else 0.7,
                lambda: trial._replace(days_later=random.choice(_DAYS)),
            ),
            (0.7 * bool(self._profiles(trial) and not trial.driver), lambda: self._in_a_profile(command, trial)),
            (5 * bool(trial.answers), lambda: self._answered_otherwise(trial)),
            (0.5 * bool(trial.answers), lambda: trial._replace(has_terminal=False, answers=())),
        ]
        if last:
            # A command that fails has mostly been given the wrong arguments, and not the wrong home.
            share = 1 if last.status == 0 or not trial.arguments else 0.25
            chooser = self._edit_chooser(trial, last, focus)
            ways += [(weight * share, way) for weight, way in chooser.mutations()]
            ways.append((6 if focus.wants_errors else 1, chooser.failing))
        choices = [
            way() for way in random.choices([way for _, way in ways], [weight for weight, _ in ways], k=_CHOICES)
        ]
        (chosen,) = random.choices(choices, [yields.promise(trial, each) or 1e-9 for each in choices])
        yields.choose(trial, chosen)
        return chosen._replace(seed=random.randrange(1 << 30))

    def repeated(self, last: TrialResult) -> Trial:
        """The trial on the home that it has left, where some of the texts that it wrote have been changed since.

        That is where a command that should add to a file, or leave it alone, can be seen to overwrite it.
        """
        assert last.home
        random, texts = self._random, self._vocabulary.added_texts(last.trial.home, last.home)
        chosen = random.sample(texts, random.randint(0, min(len(texts), _RENAMED_MAX)))
        edits = tuple(Edit("replace", path, text, f"old-{text}") for path, text in chosen)
        return last.trial._replace(home=last.home, edits=edits, seed=random.randrange(1 << 30))

    def _parameter(self, command: Subcommand, trial: Trial, focus: Focus) -> Trial:
        # A parameter that has been varied often gives way to the others.
        weights = [
            focus.weight(each.name) / (1 + self._uses[trial.command, each.name]) ** 0.5 for each in command.parameters
        ]
        (parameter,) = self._random.choices(command.parameters, weights)
        self._uses[trial.command, parameter.name] += 1
        return self._drawer.with_parameter(trial, command, parameter, focus.literals)

    def _values(self, command: Subcommand, trial: Trial, focus: Focus) -> Trial:
        given = {each.parameter for each in trial.arguments if each.values}
        for parameter in command.parameters:
            if parameter.name in given and self._random.random() < 0.6:
                trial = self._drawer.with_parameter(trial, command, parameter, focus.literals)
        return trial

    def _with_options_that_have_worked(self, trial: Trial) -> Trial:
        """Several at once, so that one run fills many fields."""
        worked = [each.trial for each in self._corpus.of_command(trial.command) if each.status == 0 and each.places]
        others = (each for other in self._random.sample(worked, min(len(worked), 6)) for each in other.arguments)
        options = {each.parameter: each for each in others if each.parameter.startswith("-")}
        given = {each.parameter for each in trial.arguments}
        return trial._replace(arguments=(*(v for k, v in options.items() if k not in given), *trial.arguments))

    def _without_an_option(self, command: Subcommand, trial: Trial, focus: Focus) -> Trial:
        needed = {each.name for each in command.parameters if each.is_required}
        (dropped,) = self._random.choices(trial.arguments, [focus.weight(each.parameter) for each in trial.arguments])
        return trial.without({dropped.parameter} - needed)

    def _unconfirmed(self, trial: Trial) -> Trial:
        return trial.without(CONFIRMS)._replace(answers=self._refusal_or_nothing())

    def _answered_otherwise(self, trial: Trial) -> Trial:
        """One prompt is declined, or gets its default or a new answer. Those after it are answered anew."""
        kept = trial.answers[: self._random.randrange(len(trial.answers))]
        return trial._replace(answers=(*kept, *self._refusal_or_nothing()))

    def _refusal_or_nothing(self) -> tuple[str, ...]:
        return self._random.choice([(), *zip(REFUSALS)])

    def _elsewhere(self, command: Subcommand, trial: Trial) -> Trial:
        corpus, random = self._corpus, self._random
        others = [home for homes in corpus.side_homes.values() for home in homes]
        homes = random.choice(
            [corpus.milestones, corpus.milestones[-1:], others, *[corpus.side_homes[trial.family]] * 2]
        )
        return self.moved(command, trial._replace(home=random.choice(homes or corpus.milestones)))

    def moved(self, command: Subcommand, trial: Trial) -> Trial:
        """Draws again each value that came from a pool of which the trial's home has another version."""
        pools, arguments = self._vocabulary.pools(trial.home, trial.profile), []
        for each in trial.arguments:
            pool = pools.get(each.source)
            is_missing = pool and not set(each.values) <= set(pool.values)
            arguments.append(each._replace(values=(self._random.choice(pool.values),)) if pool and is_missing else each)
        return trial._replace(arguments=tuple(arguments))

    def following(self, command: Subcommand, trial: Trial, first: TrialResult) -> Trial:
        """The trial on the home that `first` has left, and mostly about what that has added to it."""
        assert first.home
        old, new = (self._vocabulary.pools(home, trial.profile) for home in (trial.home, first.home))
        arguments = []
        for each in trial.arguments:
            known = old[each.source].values if each.source in old else []
            added = [value for value in new[each.source].values if value not in known] if each.source in new else []
            is_redrawn = added and self._random.random() < 0.7
            arguments.append(each._replace(values=(self._random.choice(added),)) if is_redrawn else each)
        return self.moved(command, trial._replace(home=first.home, arguments=tuple(arguments)))

    def _profiles(self, trial: Trial) -> list[str]:
        world = self._scope.world
        folder = f"{(world.root / world.profile_folder).relative_to(world.folder)}"
        tree = self._corpus.homes.load(trial.home).tree if world.profile_folder else {}
        return [
            path.rpartition("/")[2]
            for path in tree
            if path.rpartition("/")[0] == folder and tree[path].kind == "folder"
        ]

    def _in_a_profile(self, command: Subcommand, trial: Trial) -> Trial:
        return self.moved(command, trial._replace(profile=self._random.choice(self._profiles(trial))))


def _is_confirmed(trial: Trial) -> bool:
    return any(each.parameter in CONFIRMS for each in trial.arguments)
