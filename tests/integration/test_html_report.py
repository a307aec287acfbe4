"""report.html in headless Chromium, with its script off. SCREENSHOTS=DIR keeps a picture of each page."""

import os
import re
from pathlib import Path

import pytest

import harness
from harness.report.charts import state_map
from harness.report.files import write_results
from harness.report.story import file_stem
from harness.verdicts import EvidenceTable, Location, Moment
from tests.integration.browsers import chromium
from tests.integration.support import HOSTILE, case, loss, results


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path, request):
    def shown(run, plans=None, scheme="light", *, width=1200):
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get("about:blank")
        write_results(run, tmp_path, plans or {})
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get((tmp_path / "report.html").as_uri())
        if folder := os.environ.get("SCREENSHOTS"):
            browser.save_screenshot(Path(folder, f"{request.node.name}.png"))
        return lambda selector: browser.find_elements("css selector", selector)

    return shown


@pytest.fixture(scope="module")
def lie():
    return harness.run_scenario("large-wal-live-writer[wal=51MB,holder=reading]", mutants=["checkpoints-under-writer"])


def contrast(element):
    """As WCAG defines it."""

    def luminance(colour):
        parts = [float(part) / 255 for part in re.findall(r"[\d.]+", colour)[:3]]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    behind = element
    while behind.value_of_css_property("background-color") == "rgba(0, 0, 0, 0)":
        behind = behind.find_element("xpath", "..")
    colours = element.value_of_css_property("color"), behind.value_of_css_property("background-color")
    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("scheme", ["light", pytest.param("dark", marks=pytest.mark.nightly)])
def test_a_false_line_is_beside_its_contradiction(show, lie, scheme):
    find = show(lie, {lie.cases[0].id: {"format": 1}}, scheme)
    printed, fact = find(".case .sides > div")[:2]
    assert "WAL checkpoint performed" in printed.text
    assert "not in the main file" in fact.text
    assert printed.rect["y"] == fact.rect["y"] > find("#matrix")[0].rect["y"] > find("#issues")[0].rect["y"]
    lanes = {each.text: each.rect["x"] for each in find(".lanes b")}
    assert find(".at-fault p")[0].rect["x"] == pytest.approx(lanes["doctor --fix"], abs=1)
    assert float(find(".at-fault time")[0].text) > 0
    assert find("a.mark")[0].accessible_name == f"fail: {lie.cases[0].id}"
    assert find("kbd")[0].text.startswith("hermes-harness replay plans/large-wal-live-writer")
    for selector in (
        "h1 span",
        ".legend",
        ".mark.fail",
        ".mark.known",
        ".mark.unknown",
        ".case small",
        ".at-fault strong",
    ):
        assert contrast(find(selector)[0]) >= 4.5, selector
    assert (find("body")[0].value_of_css_property("background-color") == "rgba(255, 255, 255, 1)") == (
        scheme == "light"
    )
    assert len({each.text for each in find(".legend .mark")}) == 5


def test_foreign_text_makes_no_element(show):
    text = f"\"'></title></style></svg>{HOSTILE}"
    data = {"summary": {text: text}, "series": {text: [1]}, "seconds": [1], "states": [[1, text, 0]]}
    data["commands"] = [{"name": text, "start": 0, "end": 1}]
    data["peaks"] = [{"name": text, "series": text, "start": 0, "end": 1}]
    evidence = {
        "tables": (EvidenceTable(title=text, columns=(text,), rows=((text,), (text,)), marked=(1,)),),
        "location": Location(file=text, line=1, function=text, source=text),
        "kept": f"javascript:{text}",
    }
    failure = case(
        loss(cause=text, message=text, line=text, details=(text, f"Likely cure: {text}"), at=1, **evidence),
        loss(known=text),
        **dict.fromkeys(["id", "scenario", "about", "repeat"], text),
        **{name: [text] for name in ("reasons", "notes", "setup")},
        cell={text: text},
        timeline=[Moment(1, text, text, text)],
        data=data,
    )
    find = show(results(failure, target=text))
    assert len(find("script, img, link, [src], [href]:not([href^='#'], [href^='./javascript%3A'])")) == 1
    assert "<script>document.title='x'</script>" in find(".case samp")[0].text
    assert r"\x1b[2J\x00\udcff" in find(".case samp")[0].text


def test_a_sweep_has_a_map_of_its_states(show, notes):
    swept = harness.run_sweep(notes.folder, ["sh", "-c", "echo new > notes.sh"], faults=["power"], disk="posix")
    find = show(swept)
    bad = sum(state[2] >= 0 for each in swept.cases for state in each.data["states"])
    assert sum(int(each.text.split()[0]) for each in find(".states b")) == bad > 0
    assert "sh -c 'echo new > notes.sh'" in find("h1")[0].text
    assert re.fullmatch(
        r"notes.sh: 0 bytes \(before: \d+ bytes; after a clean run: 4 bytes\)", find(".case .on-disk samp")[0].text
    )
    assert find(".issue > summary .cure")[0].text.startswith("Likely cure: write the new content to a temporary file")
    assert find(".case")[0].text.count("Likely cure") == 1
    assert find(".states .bad")[0].rect["height"] > find(".states .good")[0].rect["height"] > 0


def test_a_stress_run_has_plots_with_gaps(show):
    data = {
        "seconds": [1, 2, 3, 4, 5],
        "series": {
            "commits per second": [40, 38, 0, 12, 41],
            "latency, ms": [2, 2.5, None, 900, 3],
            "none": [None] * 5,
        },
        "commands": [{"name": "backup", "start": 2.2, "end": 3.9}],
        "peaks": [{"name": "longest stall: 1 s", "series": "commits per second", "start": 2.5, "end": 3.5}],
        "summary": {"commits": "131"},
    }
    find = show(results(case(data=data)), width=360)
    assert [each.text for each in find(".plot figcaption")] == [
        "commits per second longest stall: 1 s",
        "latency, ms",
        "none",
    ]
    assert [(each.get_attribute("x"), each.get_attribute("width")) for each in find(".peak rect")] == [("50.0", "20.0")]
    assert [each.text for each in find(".events small")] == ["backup", "seconds"]
    for label in find(".x-axis span, .y-axis span"):
        assert label.rect["height"] >= 12
        assert 0 <= label.rect["x"] <= 360 - label.rect["width"]
    assert [each.get_attribute("d").count("M") for each in find(".line")] == [1, 2, 0]
    assert (find("dt")[0].text, find("dd")[0].text) == ("commits", "131")


def test_thousands_of_cases_make_a_bounded_page_that_reaches_each_failure(show, tmp_path):
    timeline = [Moment(at, f"process {at % 3}", "print", f"line {at}") for at in range(40)]
    failing = {"violations": [loss(at=20)], "verdict": "fail", "timeline": timeline}
    cases = [
        case(id=f"s{n // 100}[{n}]", scenario=f"s{n // 100}", cell={"a": str(n % 10), "b": str(n // 10 % 10)}, **fields)
        for n in range(3000)
        for fields in [failing if n % 4 == 3 else {}]
    ]
    find = show(results(*cases))
    assert (tmp_path / "report.html").read_text().count('class="moment') < 11_000
    last = file_stem(cases[-1].id)
    assert not find(f"#{last}")[0].is_displayed()
    find(f"a.mark[href='#{last}']")[0].click()
    assert "rows are gone" in find(f"#{last} .at-fault")[0].text


def test_an_issues_row_gives_no_cases_figures_as_those_of_all(show):
    counts = [case(loss(message=f"{n} rows are gone"), id=f"s[{n}]") for n in (13, 200)]
    alike = [case(loss(kind="hang", message="it waits"), id=f"t[{n}]") for n in (1, 2)]
    find = show(results(*counts, *alike))
    assert [each.text for each in find(".example")] == ["in one of these cases, 13 rows are gone", "it waits"]
    find(".issue summary")[0].click()
    assert [each.text for each in find(".issue[open] li")] == ["s[13] 13 rows are gone", "s[200] 200 rows are gone"]


@pytest.mark.parametrize("role", ["harm", "suspect"])
def test_the_harmful_call_stands_out_and_what_was_found_afterwards_has_no_time(show, role):
    timeline = [
        Moment(1, "update", "file", "open and empty state.db", 1.5, role),
        Moment(2, "update", "end", "exited 0", 2.5),
        Moment(3, "harness", "observation", "state.db is short", 9.5),
    ]
    find = show(results(case(loss(at=3), timeline=timeline)))
    assert [each.text for each in find(".moment time")] == ["1.50", "2.50", ""]
    assert find(".at-fault p")[0].text == "found afterwards\nData is lost: rows are gone"
    assert [each.value_of_css_property("font-weight") for each in find(".moment strong")] == ["700", "400"]


def test_with_many_lanes_each_entry_names_its_own_on_one_line(show):
    timeline = [Moment(at, f"gateway-{at}", "start", "starts", at) for at in range(20)]
    find = show(results(case(loss(), timeline=timeline)))
    names = find(".moment > b")
    assert (names[-1].text, names[-1].rect["height"] < 25) == ("gateway-19", True)
    assert find(".lanes")[0].rect["height"] < 25


def test_a_findings_tables_are_side_by_side_and_take_the_place_of_the_lines_that_repeat_them(show):
    race = EvidenceTable(
        columns=("1: add x", "2: add y"), rows=(("read a\napp.py:3", ""), ("", "write a")), marked=(0,)
    )
    records = EvidenceTable(
        columns=("Record", "Before", "Base", "New"), rows=(("a[1]", "7", "7", "(none)"),), marked=(0,)
    )
    output = EvidenceTable(title="Output", columns=("Base", "New"), rows=(("kept 3\ndone", "kept 0 " * 80),))
    repeated = ("1: add x    2: add y", "read a   (app.py:3)", "    write a", "a[1]: before 7; base 7; new (none)")
    others = ("1 exited 0, 2 exited 0", "Changes that it reached: app.py:3.")
    find = show(results(case(loss(tables=(race, records, output), details=(*repeated, *others)))))
    for table, drawn in zip((race, records, output), find(".case .side-by-side"), strict=True):
        heads, cells = (drawn.find_elements("css selector", tag) for tag in ("th", "td"))
        assert [each.text.strip() for each in cells] == [cell.strip() for row in table.rows for cell in row]
        assert [each.rect["x"] for each in cells] == [each.rect["x"] for each in heads] * len(table.rows)
        assert heads[0].rect["width"] == pytest.approx(heads[1].rect["width"], abs=1)
    assert [each.text for each in find(".case mark")] == ["read a\napp.py:3", "(none)"]
    assert find(".case .violation > pre")[0].text == "\n".join(others)


@pytest.mark.parametrize(
    ("variant", "label", "axis"),
    [
        ("", "Every call is on disk", "calls made before the crash"),
        ("EIO", "A call fails with EIO", "errors, in the order of their calls"),
        ("full", "The disk stays full", "errors, in the order of their calls"),
        ("SIGINT", "SIGINT arrives at a call", "signals, in the order of their calls"),
        ("page", "A database has a bad page", "damaged files, in the order tried"),
        ("1 switch", "Orders with 1 switch", "orders, as they were tried"),
    ],
)
def test_a_map_of_states_speaks_of_its_own_fault(variant, label, axis):
    drawn = state_map(case(data={"states": [[1, variant, -1]]}))
    assert (drawn.rows[0].label, drawn.axis) == (label, axis)
