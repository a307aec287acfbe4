"""Links, Back, filters and copying in report.html, as a reader uses them."""

from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from harness.report.files import write_results
from harness.verdicts import Location
from tests.integration import browsers
from tests.integration.support import case, loss, results

REPEAT = "hermes-harness run 'a  b[x=<1>]' --seed 0"
KEPT = "states/a #1?%20"


def cases():
    """Enough to scroll: `a` loses data in its even cases and hangs in its odd ones, and `b` loses data or passes."""
    found = [loss(kind="hang" if n % 2 else "data-loss", cause=f"c{n}", message=f"word{n}.") for n in range(20)]
    located = loss(location=Location(file="app/save.py", line=12), kept=KEPT)
    return [
        *(case(each, id=f"a[{n}]", scenario="a", cell={"n": str(n)}) for n, each in enumerate(found)),
        case(located, id="b[0]", scenario="b", repeat=REPEAT),
        case(id="b[healthy]", scenario="b"),
    ]


class Page:
    def __init__(self, browser, folder):
        self.browser, self.address = browser, (folder / "report.html").as_uri()

    def open(self, address=""):
        self.browser.get("about:blank")
        self.browser.get(address or self.address)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def shown(self, selector, attribute="innerText"):
        script = "return [...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return self.browser.execute_script(f"{script}.map((each) => each[arguments[1]])", selector, attribute)

    def top_of(self, element):
        return self.browser.execute_script("return Math.round(arguments[0].getBoundingClientRect().top)", element)

    def scroll_to(self, element):
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return self.top_of(element)

    def is_in_view(self, element):
        return 0 <= self.top_of(element) < self.browser.execute_script("return innerHeight") - 20

    def choose(self, **choices):
        for name, value in choices.items():
            Select(self.find(f"[name={name}]")).select_by_value(value)

    def wait(self, condition):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())

    def cell(self, case_id):
        return self.find(f"summary a.mark[title$='{case_id}']")

    def heading(self, case_id):
        return self.browser.find_element("xpath", f"//*[@id='cases']//summary[b='{case_id}']")

    @property
    def cases(self):
        return self.shown(".case > summary b")

    @property
    def query(self):
        return parse_qs(urlsplit(self.browser.current_url).query)


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.nightly)])
def browser(request):
    with getattr(browsers, request.param)() as driver:
        yield driver


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    write_results(results(*cases()), out, {})
    (out / KEPT / "home").mkdir(parents=True)
    (out / KEPT / "home/torn.json").touch()
    (out / KEPT / "output.txt").write_text("the whole output")
    return out


@pytest.fixture
def page(browser, folder):
    opened = Page(browser, folder)
    opened.open()
    return opened


def test_back_returns_to_the_cell_or_link_that_was_clicked(page):
    page.find(".issue:nth-of-type(12) summary").click()
    for link, case_id in ((page.cell("a[7]"), "a[7]"), (page.find(".issue[open] p a"), "a[1]")):
        top = page.scroll_to(link)
        link.click()
        heading = page.heading(case_id)
        assert page.is_in_view(heading) and not page.is_in_view(link)
        assert page.shown(".case[open] > summary b") == [case_id]
        page.browser.back()
        page.wait(lambda link=link, top=top: page.top_of(link) == top and not page.shown(".case[open]"))
        assert len(page.shown(".issue[open]")) == 1
        page.browser.forward()
        page.wait(lambda heading=heading: page.is_in_view(heading) and page.shown(".case[open]"))
        page.browser.back()
        page.wait(lambda link=link, top=top: page.top_of(link) == top)


@pytest.mark.nightly
def test_back_returns_to_the_readers_place_and_not_to_the_link_before(page):
    page.cell("a[3]").click()
    second = page.cell("a[4]")
    top = page.scroll_to(second)
    second.click()
    page.browser.back()
    page.wait(lambda: page.top_of(second) == top and page.shown(".case[open] > summary b") == ["a[3]"])


def test_a_filter_narrows_issues_cells_and_cases_alike(page):
    page.choose(kind="data-loss")
    losing = [*(f"a[{n}]" for n in range(0, 20, 2)), "b[0]"]
    assert page.cases == losing
    assert page.shown("summary a.mark", "title") == [f"fail: {each}" for each in losing]
    page.find(".scenario summary b").click()
    assert page.shown("td a.mark", "title") == [f"fail: {each}" for each in losing[:-1]]
    assert page.shown(".tally") == ["10 of 20 shown", "1 of 2 shown"]
    page.choose(scenario="a")
    page.find("[name=text]").send_keys("WORD2.")
    assert (page.cases, page.shown("summary a.mark", "title")) == (["a[2]"], ["fail: a[2]"])
    assert page.find("output").text == "Issues: 1 of 21. Cases: 1 of 22."
    page.find("form button").click()
    assert (len(page.cases), page.query, page.shown(".tally")) == (21, {}, ["20 fail", "1 pass, 1 fail"])
    page.find("[name=text]").send_keys("healthy")
    assert page.shown("summary a.mark", "title") == ["pass: b[healthy]"]


@pytest.mark.nightly
def test_the_filter_is_in_the_address_and_outlasts_leaving_the_page(page):
    page.open(f"{page.address}?signature=kept")
    page.choose(scenario="b")
    page.find("[name=text]").send_keys("rows &")
    assert page.query == {"signature": ["kept"], "scenario": ["b"], "text": ["rows &"]}
    page.find("[name=text]").send_keys(Keys.BACKSPACE)
    page.cell("b[0]").click()
    address = page.browser.current_url
    page.find(".case[open] .kept a:last-child").click()
    page.wait(lambda: page.browser.current_url != address)
    for come_back in (page.browser.back, page.browser.refresh, lambda: page.open(address)):
        come_back()
        page.wait(lambda: page.cases == page.shown(".case[open] > summary b") == ["b[0]"])
        assert page.shown("[name]:not(meta)", "value") == ["", "b", "rows "]


@pytest.mark.nightly
def test_a_choice_that_this_run_lacks_is_neither_shown_nor_applied(page):
    page.open(f"{page.address}?kind=leak&scenario=b")
    assert (page.cases, Select(page.find("[name=kind]")).first_selected_option.text) == (["b[0]"], "Every kind")


@pytest.mark.nightly
def test_a_link_that_leads_outside_the_filter_keeps_the_filter_and_says_so(page):
    link = page.cell("a[1]").get_dom_attribute("href")
    page.choose(scenario="b")
    page.browser.get(page.browser.current_url + link)
    page.wait(lambda: page.cases == ["a[1]", "b[0]"])
    assert (page.query, page.is_in_view(page.find(".outside"))) == ({"scenario": ["b"]}, True)
    assert "outside your filter" in page.find(".outside").text
    page.choose(kind="data-loss")
    assert (page.cases, page.shown(".outside"), urlsplit(page.browser.current_url).fragment) == (["b[0]"], [], "")


def test_links_outlast_a_run(page, tmp_path):
    anchors = page.browser.find_elements("css selector", ".issue:last-child a[href]")
    links = [each.get_dom_attribute("href") for each in anchors]
    write_results(results(*cases()[:5:-1], seed=5), tmp_path, {})
    for link, row in zip(links, (".case", ".issue"), strict=True):
        page.open((tmp_path / "report.html").as_uri() + link)
        assert "word19." in page.find(f"{row}[open]").text
        assert len(page.shown("details[open]")) == 1 and page.is_in_view(page.find(f"{row}[open]"))


@pytest.mark.nightly
def test_the_kept_state_and_output_open(page):
    for link, text in (("first", "torn.json"), ("last", "the whole output")):
        page.open()
        page.cell("b[0]").click()
        page.find(f".case[open] .kept a:{link}-child").click()
        page.wait(lambda text=text: text in page.browser.page_source)


def test_a_button_copies_a_command_or_a_line(page):
    for within, text in (("dd", REPEAT), (".location", "app/save.py:12")):
        page.open()
        page.cell("b[0]").click()
        button = page.find(f".case[open] {within} button")
        button.click()
        page.wait(lambda button=button: button.text == "Copied")
        page.find("[name=text]").send_keys(Keys.CONTROL, "v")
        assert page.find("[name=text]").get_property("value") == text


@pytest.mark.nightly
def test_without_a_clipboard_the_button_selects_the_command(page):
    page.browser.execute_script("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.cell("b[0]").click()
    button = page.find(".case[open] dd button")
    button.click()
    assert "Ctrl+C" in button.text
    assert page.browser.execute_script("return getSelection().toString()") == REPEAT
