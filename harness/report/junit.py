"""JUnit XML, in the form that CI systems read."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness.report.story import legible, story
from harness.report.wording import account
from harness.verdicts import Results

# JUnit has no expected failure, so a known one is skipped, as pytest reports its own.
_ELEMENTS = {"fail": "failure", "unknown": "error", "not-applicable": "skipped", "known": "skipped"}


def junit_xml(results: Results, folder: Path | None = None) -> bytes:
    verdicts = Counter(case.standing for case in results.cases)
    totals = {
        "tests": str(len(results.cases)),
        "failures": str(verdicts["fail"]),
        "errors": str(verdicts["unknown"]),
        "time": f"{sum(case.seconds for case in results.cases):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    name = legible(f"hermes-harness on {results.target}")
    skipped = verdicts["not-applicable"] + verdicts["known"]
    suite = ElementTree.SubElement(root, "testsuite", totals, name=name, skipped=str(skipped))
    for case in results.cases:
        names = {"classname": legible(case.scenario), "name": legible(case.id)}
        element = ElementTree.SubElement(suite, "testcase", names, time=f"{case.seconds:.3f}")
        if case.standing in _ELEMENTS:
            summary = [
                f"{each.kind}: {account(each).brief}" for each in case.violations if not each.known
            ] + case.reasons
            summary += [f"known {each.kind}: {each.known}" for each in case.violations if each.known]
            outcome = ElementTree.SubElement(element, _ELEMENTS[case.standing], message=legible("; ".join(summary[:3])))
            outcome.text = story(case, folder)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
