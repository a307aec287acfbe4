"""Makes a trial that is a little different from another."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.drawing import CONFIRMS, Drawer, examples_in
from harness.compare.edit_choice import EditChooser
from harness.compare.edit_drawing import Mutation
from harness.compare.focus import Focus
from harness.compare.footprint import Footprint
from harness.compare.place import Scope
from harness.compare.prompts import REFUSALS
from harness.compare.spelling import Speller, prose_in, with_awkward_texts
from harness.compare.trials import Argument, Edit, Trial, TrialResult
from harness.compare.vocabulary import HomeVocabulary
from harness.compare.yields import Yields

_OFFERED = re.compile(r": ((?:[\w./-]+, )+[\w./-]+)")
DAYS = (45, 2, 400, 10, 120, 0.1)
_CHOICES, _RENAMED_MAX = 5, 6


class Mutator:
    def __init__(
        self, corpus: Corpus, drawer: Drawer, vocabulary: HomeVocabulary, scope: Scope, settings: Mapping[str, object]
    ) -> None:
        self._corpus, self.drawer, self._vocabulary, self._scope = corpus, drawer, vocabulary, scope
        self._random, self._settings = drawer.random, settings
        self.speller = partial(Speller, corpus=corpus, vocabulary=vocabulary, random=drawer.random)
        self._uses = Counter[tuple[str, str]]()
        """How often each parameter of each command has been drawn."""

    def edit_chooser(self, trial: Trial, last: TrialResult, focus: Focus) -> EditChooser:
        home = self._corpus.homes.load(trial.home)
        used = Footprint(trial, last, focus, home, self._vocabulary, self._scope, self._settings)
        return EditChooser(used, self._random)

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
            trial = self.drawer.trial(command, trial.home, options=1.5 / max(len(command.parameters), 4))
            return trial._replace(profile=failed.trial.profile, days_later=failed.trial.days_later)
        others = (self.drawer.with_parameter(trial, command, random.choice(choices), hints) for _ in range(6))
        return next((each for each in others if each.words() != trial.words()), trial)

    def mutated(
        self, command: Subcommand, trial: Trial, last: TrialResult | None, focus: Focus, yields: Yields
    ) -> Trial:
        """`last` is a run of it or of a near relative, which shows the files that it uses."""
        random, speller = self._random, self.speller(command)
        has_options = len(command.parameters) > 1
        if last and last.status != 0 and trial.edits and random.random() < 0.5:
            trial = trial._replace(edits=())  # It may be these that keep it from working, whatever its arguments.
        ways: list[Mutation] = [
            (7 if has_options else len(command.parameters) * 3, lambda: self._parameter(command, trial, focus)),
            (2 * bool(trial.arguments), lambda: self.with_other_values(command, trial, focus)),
            ((10 if focus.is_about_text else 3) * bool(trial.arguments), lambda: speller.respelt(trial, focus)),
            (3 * bool(trial.arguments), lambda: speller.naming_a_thing(trial, focus)),
            (3 * bool(trial.arguments), lambda: random.choice(speller.naming_others(trial, focus) or [trial])),
            (1 * bool(prose_in(trial)), lambda: with_awkward_texts(trial, focus)),
            (0.7 * (len(trial.arguments) > 1), lambda: self.drawer.of_one_row(trial)),
            (2 * (len(command.parameters) > 2), lambda: self.drawer.of_one_file(trial, command)),
            (2 * has_options, lambda: self.with_options_that_have_worked(trial)),
            (2 * is_confirmed(trial), lambda: self._unconfirmed(trial)),
            (1.5 * bool(trial.arguments), lambda: self._without_an_option(command, trial, focus)),
            (2, lambda: self._elsewhere(command, trial)),
            (
                5 if focus.is_about_time else 0.7,
                lambda: trial._replace(days_later=random.choice(DAYS)),
            ),
            (0.7 * bool(self.profiles(trial) and not trial.driver), lambda: self.in_a_profile(command, trial)),
            (5 * bool(trial.answers), lambda: self._answered_otherwise(trial)),
            (0.5 * bool(trial.answers), lambda: trial._replace(has_terminal=False, answers=())),
        ]
        if last:
            # A command that fails has mostly been given the wrong arguments, and not the wrong home.
            share = 1 if last.status == 0 or not trial.arguments else 0.25
            chooser = self.edit_chooser(trial, last, focus)
            share *= 1 if chooser.has_files_of_its_own else 0.4
            ways += [(weight * share, way) for weight, way in chooser.mutations()]
            ways.append((6 if focus.wants_errors else 1, chooser.files.failing))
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
        return self.drawer.with_parameter(trial, command, parameter, focus.literals)

    def with_other_values(self, command: Subcommand, trial: Trial, focus: Focus) -> Trial:
        given = {each.parameter for each in trial.arguments if each.values}
        for parameter in command.parameters:
            if parameter.name in given and self._random.random() < 0.6:
                trial = self.drawer.with_parameter(trial, command, parameter, focus.literals)
        return trial

    def with_options_that_have_worked(self, trial: Trial) -> Trial:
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

    def profiles(self, trial: Trial) -> list[str]:
        world = self._scope.world
        folder = f"{(world.root / world.profile_folder).relative_to(world.folder)}"
        tree = self._corpus.homes.load(trial.home).tree if world.profile_folder else {}
        return [
            path.rpartition("/")[2]
            for path in tree
            if path.rpartition("/")[0] == folder and tree[path].kind == "folder"
        ]

    def in_a_profile(self, command: Subcommand, trial: Trial) -> Trial:
        return self.moved(command, trial._replace(profile=self._random.choice(self.profiles(trial))))


def is_confirmed(trial: Trial) -> bool:
    return any(each.parameter in CONFIRMS for each in trial.arguments)
