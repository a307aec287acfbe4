import codecs
import resource

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.document import Mistake, parse
from harness.errors import UsageError
from harness.model import parse_seconds, parse_size
from harness.scenario.library import choose_cases, find_scenarios
from harness.targets.choice import Choice, vocabulary
from harness.targets.load import load_target_file
from harness.targets.patterns import fill, match_line, match_words
from tests.playing import cli, given_of, scenario_file

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
CLEAN = """\
name: example
about: An example.
given:
  database: {wal: 1.5MB}
  origin: unchanged
matrix:
  holder: [gateway, pinned-reader]
steps:
  - start: $holder
  - run: doctor
"""


def cases(path):
    return find_scenarios([str(path)], vocabulary(Choice()))[0].cases


def scripts(tmp_path, data):
    (tmp_path / "file.yaml").write_bytes(data)
    return [
        (case.id, given_of(case), case.script.model_copy(update={"given": {}}))
        for case in cases(tmp_path / "file.yaml")
    ]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        ('format: "1"\n' + CLEAN.replace("doctor", "Doctor").replace("name: example", "name: Example")).encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n\n").encode(),
        f"---\n# A comment\n{CLEAN}".rstrip().encode(),
        CLEAN.replace("1.5MB", "1.5 mb").encode(),
        CLEAN.replace("1.5MB", "1536 KiB").encode(),
        CLEAN.replace("origin: unchanged", "Origin: Unchanged")
        .replace("steps", "STEPS")
        .replace("run:", "Run:")
        .encode(),
    ],
)
def test_ordinary_forms_give_the_same_cases(tmp_path, data):
    assert scripts(tmp_path, data) == scripts(tmp_path, CLEAN.encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (CLEAN, "", 1, "the file is empty"),
        (CLEAN, "- a list", 1, "is a mapping"),
        ("given:", "gven:", 3, "did you mean 'given'"),
        ("  origin:", "  orign:", 5, "did you mean 'origin'"),
        ("unchanged", "unchnged", 5, "did you mean 'unchanged'"),
        ("  origin: unchanged", "  origin: unchanged\n  origin: ahead", 6, "repeated; it is also on line 5"),
        ("1.5MB", "'1,5MB'", 4, "is not a size"),
        ("run: doctor", "run: docter", 10, "did you mean 'doctor'"),
        ("run: doctor", "rnu: doctor", 10, "unknown step 'rnu'"),
        ("run: doctor", "doctor", 10, "a step is a mapping"),
        ("run: doctor", "kill: nobody\n  - run: doctor", 10, "unknown process 'nobody'"),
        ("run: doctor", "run: doctor\n    profile: work", 11, "unknown profile 'work'"),
        ("run: doctor", "run: doctor\n    expect: {holds: wal-merge}", 11, "did you mean 'wal-merged'"),
        ("run: doctor", "run: doctor\n    if: {holder: gatway}", 11, "did you mean 'gateway'"),
        ("  - run: doctor\n", "", 8, "nothing to judge (in the cell holder=pinned-reader)"),
        ("$holder", "$holdr", 9, "did you mean 'holder'"),
        ("pinned-reader", "pinned-raeder", 9, "did you mean 'pinned-reader'"),
        ("pinned-reader", "gateway", 7, "repeated"),
        ("steps:", "catches: [no-such]\nsteps:", 8, "unknown mutant"),
        ("steps:", "exclude: {holder: [gateway, pinned-reader]}\nsteps:", 8, "every cell is excluded"),
        ("name:", "format: 2\nname:", 1, "format 2 is newer"),
        ("  origin", "\torigin", 5, "not valid YAML"),
        ("origin: unchanged", "files: {../outside: text}", 5, "stays inside the home"),
        ("origin: unchanged", "origin: !!python/name:os.system", 5, "is not supported"),
    ],
)
def test_a_mistake_is_given_with_its_file_line_and_cause(tmp_path, old, new, line, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(UsageError) as error:
        cases(path)
    assert str(error.value).startswith(f"{path}:{line}: ")
    assert cause in str(error.value)


def test_validate_suggests_a_format_that_exists(tmp_path):
    (tmp_path / "bad.yaml").write_text("format: one\n" + CLEAN)
    done = cli("validate", str(tmp_path / "bad.yaml"))
    assert done.returncode == 2
    assert done.stderr.endswith("bad.yaml:1: format must be a whole number, such as 1\n")


def alias_bomb():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("# padding\n" * 10**6, id="size"),
        pytest.param("a: " + "[" * 10**5, id="nesting"),
        pytest.param("a: &a [*a]", id="cycle"),
        pytest.param(alias_bomb(), id="aliases"),
        pytest.param(
            CLEAN.replace("matrix:\n", "matrix:\n" + "".join(f"  a{n}: [1, 2, 3]\n" for n in range(40))), id="matrix"
        ),
    ],
)
def test_input_past_a_limit_is_refused_within_a_memory_cap(tmp_path, text):
    (tmp_path / "big.yaml").write_text(text)
    done = cli(
        "validate", tmp_path / "big.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    )
    assert done.returncode == 2
    assert "limit" in done.stderr
    assert "Traceback" not in done.stderr


def test_run_gives_status_2_for_a_bad_file(tmp_path):
    path = scenario_file(tmp_path, "steps: [run: docter]")
    done = cli("run", path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {path}:3: unknown verb 'docter'; did you mean 'doctor'?")


def test_a_matrix_splices_drops_excludes_and_assigns_tiers(tmp_path):
    script = """
    matrix:
      before: {nothing: null, two: [start: gateway, start: cron]}
      size: {small: {wal: 1MB}, default: {}}
    exclude: {before: two, size: small}
    tiers: {nightly: {size: small}}
    given: {database: {wal: $size.wal}, files: {price.txt: "$$5"}}
    steps:
      - $before
      - {run: doctor --fix, unless: {before: two}}
      - run: doctor
    """
    found = find_scenarios([str(scenario_file(tmp_path, script))], vocabulary(Choice()))
    seen = [(case.id, case.tier, len(case.script.steps), given_of(case).database.wal) for case in found[0].cases]
    assert seen == [
        ("example[before=nothing,size=small]", "nightly", 2, 2**20),
        ("example[before=nothing,size=default]", "gate", 2, 0),
        ("example[before=two,size=default]", "gate", 3, 0),
    ]
    assert given_of(found[0].cases[0]).files == {"price.txt": "$5"}
    assert [len(choose_cases(found, tier=tier, named=True)) for tier in ("quick", None, "nightly")] == [0, 2, 3]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("name: mine\nextends: refrence", 2, "did you mean 'reference'"),
        ("name: mine\nformat: 2\nextends: reference\nstrict: true", 4, "format 2 has no `strict`"),
        ("name: mine\nextends: mine.yaml", 2, "extends itself"),
        ("name: mine\nextends: reference\nclaims:\n  mine: {says: x, fact: cuont}", 4, "did you mean 'count'"),
        ("name: mine\nextends: reference\nverbs:\n  doctor: {requires: [nothing]}", 4, "unknown claim"),
        ("name: mine\nprogram: x\nverbs: {a: {}}\nlooks_like_a_claim: '('", 4, "regular expression"),
    ],
)
def test_a_mistake_in_a_target_file_is_placed_too(tmp_path, text, line, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"mine.yaml:{line}: .*{cause}"):
        load_target_file(tmp_path / "mine.yaml")


@SEEDED
@given(st.binary(max_size=60) | st.text("[]{}:,-&*!|>'\"#%?< \n\ta1", max_size=40).map(str.encode))
def test_any_bytes_parse_or_name_a_line(data):
    try:
        parse(data)
    except Mistake as mistake:
        assert 1 <= mistake.line <= len(data) + 1


@SEEDED
@given(st.data())
def test_any_edit_of_a_scenario_loads_or_is_a_usage_error(tmp_path_factory, data):
    words = CLEAN.replace("\n", " \n ").split(" ")
    junk = st.sampled_from(["null", "[]", "{}", "7", "true", "[[1]]", "{a: 1}", "$", "expect:", "tiers:", "''", "-"])
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(junk)
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_text(" ".join(words).replace(" \n ", "\n"))
    try:
        assert cases(path)
    except UsageError as error:
        assert str(error).startswith(f"{path}:")


@SEEDED
@given(st.integers(0, 10**6), st.sampled_from(list(enumerate(["", "k", "M", "g"]))), st.sampled_from(["", " "]))
def test_sizes_and_times_read_back(count, unit, space):
    assert parse_size(f"{count}{space}{unit[1]}B") == count * 1024 ** unit[0]
    assert parse_seconds(f"{count}{space}Days") == parse_seconds(f"{count * 24}h") == count * 86400


@SEEDED
@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=20).filter(lambda text: text[0] != "-")
)
def test_a_value_stays_text_in_a_command_and_in_a_line(value):
    assert match_words(["export", "{file}"], fill(["export", "{file}"], {"file": value})) == {"file": value}
    assert match_line("Saved (1+1) to {file}", f"  ✓ Saved  (1+1) to {value}") == {"file": value}
