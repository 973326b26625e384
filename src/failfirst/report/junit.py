"""A run as JUnit XML. A test is green there exactly when its verdict exits with 0."""

from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from failfirst.files import write_atomic
from failfirst.report import words
from failfirst.report.text import one_line, printable
from failfirst.report.verdicts import test_lines
from failfirst.store.results import EXIT_CODES, Run, TestResult

_TAGS = {0: "system-out", 1: "failure", 3: "error"}
_LONGEST_MESSAGE = 1000
_LONGEST_TEXT = 100_000  # readers built on libxml2 refuse a huge node


def write_junit(run: Run, path: Path) -> None:
    tags = [_TAGS[EXIT_CODES[test.verdict]] for test in run.tests]
    totals = {
        "name": "failfirst",
        "tests": str(len(tags)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "time": f"{run.seconds:.3f}",
    }
    started = datetime.fromtimestamp(run.started, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0", timestamp=started)
    suite.extend(map(_testcase, run.tests, tags))
    indent(root)
    write_atomic(path, tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _testcase(test: TestResult, tag: str) -> Element:
    case = Element(
        "testcase",
        # CI servers merge cases of one class and name, and only the path is sure to be unique.
        classname=one_line(".".join(PurePosixPath(words.location(test)).with_suffix("").parts)).lstrip("/."),
        name=one_line(test.name),
        file=printable(words.location(test)),
        time=f"{test.seconds:.3f}",
    )
    detail = SubElement(case, tag)
    if tag != "system-out":
        message = f"{test.verdict.upper()}: {words.summary(test)}"
        detail.attrib = {"type": test.verdict, "message": one_line(message, _LONGEST_MESSAGE)}
    text = printable("\n".join(line.plain for line in test_lines(test)))
    detail.text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n(clipped; see --json)"
    return case
