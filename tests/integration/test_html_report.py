"""report.html in headless Chromium, mostly with its script off. SCREENSHOTS=DIR keeps a picture of each page."""

import os
import re
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select

import harness
from harness.report.files import write_results
from harness.report.story import file_stem
from harness.verdicts import Moment
from tests.integration.support import HOSTILE, case, loss, results, tool


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "window-size=1200,900", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path, request):
    def shown(run, plans=None, scheme="light", *, script=False, width=1200, link=""):
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not script})
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get("about:blank")
        write_results(run, tmp_path, plans or {})
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get((tmp_path / "report.html").as_uri() + link)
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


@pytest.mark.parametrize("scheme", ["light", "dark"])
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
    failure = case(
        loss(cause=text, message=text, line=text, details=(text,), at=1),
        loss(known=text),
        **dict.fromkeys(["id", "scenario", "about", "repeat"], text),
        **{name: [text] for name in ("reasons", "notes", "setup")},
        cell={text: text},
        timeline=[Moment(1, text, text, text)],
        data=data,
    )
    find = show(results(failure, target=text))
    assert len(find("script, img, link, [src], [href]:not([href^='#'])")) == 1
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
        "summary": {"commits": "131"},
    }
    find = show(results(case(data=data)), width=360)
    assert [each.text for each in find(".plot figcaption")] == list(data["series"])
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


def test_filters_and_links_that_outlast_a_run(show):
    cases = [case(loss(cause=f"c{n}", message=f"word{n}"), id=f"t{n % 2}[{n}]", scenario=f"t{n % 2}") for n in range(4)]
    cases.append(case(loss(kind="hang"), id="t0[9]", scenario="t0"))
    find = show(results(*cases), script=True)

    def shown():
        return [each.text for each in find(".case > summary b") if each.is_displayed()]

    links = [each.get_dom_attribute("href") for each in find(".issue:last-child a[href]")]
    Select(find("[name=scenario]")[0]).select_by_value("t0")
    assert shown() == ["t0[0]", "t0[2]", "t0[9]"]
    Select(find("[name=kind]")[0]).select_by_value("data-loss")
    assert shown() == ["t0[0]", "t0[2]"]
    find("[name=text]")[0].send_keys("WORD2")
    assert (shown(), find("output")[0].text) == (["t0[2]"], "Issues: 1. Cases: 1.")
    for link in links:
        find = show(results(*cases[:1:-1], seed=5), script=True, link=link)
        assert find(link)[0].find_element("xpath", "ancestor::details[@open]").text.count("A command does not end")
        assert len(find(".issue[open]")) == (link == links[-1])
