"""JSON, JUnit and SARIF keep to their rules, and users' text stays text in each."""

import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from cli.support import AWKWARD, FAILED, PROBLEMS, report, vgsafe
from cli.synthetic import bad_write, document, error, frame, leak, stack, tags, write_ranks

TEMPLATE = "Grid<std::map<int, T&> >::at(char const*)::{lambda()#1}::operator[]"
FORMATS = ["json", "junit", "sarif", "html"]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """A new problem with awkward names, a known one, and a rank that crashed."""
    folder = tmp_path_factory.mktemp("formats")
    place = frame(TEMPLATE, 12, folder=folder / AWKWARD, file=AWKWARD + ".cpp")
    block = tags(auxwhat="inside a {block}") + stack(frame("make", 3, folder="/elsewhere"))
    crash = f"<fatal_signal>{tags(signo=11)}{stack(place)}</fatal_signal>"
    known = leak(8, frame("old", 5))
    write_ranks(folder / "old", [known])
    write_ranks(folder / "new", [bad_write(place, more=block * 2), known], [crash], command=AWKWARD)
    options = [word for name in FORMATS for word in (f"--{name}", name)]
    text = vgsafe("report", "new", "--baseline", "old", *options, cwd=folder, status=FAILED).stdout
    return {name: (folder / name).read_text() for name in FORMATS} | {"text": text}


def test_terminal(outputs):
    assert f"at {TEMPLATE} ({AWKWARD}.cpp:12)" in outputs["text"]
    assert "Leak" not in outputs["text"] and "\033" not in outputs["text"]


def test_json(outputs):
    found = json.loads(outputs["json"])
    assert (found["format"], found["version"], found["outcome"]) == ("vgsafe-report", 1, "failed")
    new, known = found["problems"]
    assert new["function"] == TEMPLATE and new["file"].endswith(f"/{AWKWARD}/{AWKWARD}.cpp")
    assert (new["known"], known["known"], known["leaked_bytes"]) == (False, True, 8)


# What the schema of Jenkins' xUnit plugin allows: (required, optional) attributes, and children.
JUNIT = {
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped timestamp hostname", "testcase"),
    "testcase": ("name", "time classname", "skipped error failure"),
    **dict.fromkeys(["skipped", "error", "failure"], ("", "type message", "")),
}


def test_junit(outputs):
    root = ElementTree.fromstring(outputs["junit"])
    for node in root.iter():
        required, optional, children = (set(words.split()) for words in JUNIT[node.tag])
        assert required <= set(node.attrib) <= required | optional
        assert {child.tag for child in node} <= children
    (suite,) = root
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for total, tag in totals.items():
        assert int(suite.get(total)) == len(suite.findall(f".//{tag}")) == (3 if total == "tests" else 1)
    assert TEMPLATE in suite[0].get("name") and AWKWARD in suite[0][0].text


def test_a_clean_run_is_a_passed_test_and_no_result(tmp_path):
    write_ranks(tmp_path, [])
    (suite,) = ElementTree.fromstring(vgsafe("report", tmp_path, "--junit", "-").stdout)
    assert [len(case) for case in suite] == [0]
    (run,) = json.loads(vgsafe("report", tmp_path, "--sarif", "-").stdout)["runs"]
    assert run["results"] == [] and run["invocations"][0]["executionSuccessful"]


def members(value):
    if isinstance(value, dict):
        for key, member in value.items():
            yield key, member
            yield from members(member)
    elif isinstance(value, list):
        for item in value:
            yield from members(item)


def test_sarif(outputs):
    log = json.loads(outputs["sarif"])
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    for key, value in members(log):
        assert value is not None, key
        if key == "uri":
            assert re.fullmatch(r"(file://)?([A-Za-z0-9/._~-]|%[0-9A-F]{2})+", value)
        if key == "uriBaseId":
            assert run["originalUriBaseIds"][value]["uri"].endswith("/")
        if key == "message":
            assert not re.search("[{}]", re.sub("{{|}}", "", value["text"]))
        if key in ("startLine", "occurrenceCount"):
            assert value >= 1
        if key in ("rules", "stacks", "relatedLocations", "logicalLocations"):
            assert len({json.dumps(item) for item in value}) == len(value)
        if key == "level":
            assert value in ("error", "warning", "note")
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    assert [result["baselineState"] for result in run["results"]] == ["new", "unchanged"]
    (place,) = run["results"][0]["locations"]
    assert unquote(place["physicalLocation"]["artifactLocation"]["uri"]) == f"{AWKWARD}/{AWKWARD}.cpp"
    assert place["logicalLocations"][0]["fullyQualifiedName"] == TEMPLATE
    assert not run["invocations"][0]["executionSuccessful"]


def test_bytes_that_are_not_text_break_no_format(tmp_path):
    text = document(error("K", "bell\a", frame("caf@ \033[2J", 1))).encode().replace(b"@", b"\xe9")
    (tmp_path / "vg.xml").write_bytes(text)
    assert report(tmp_path, status=PROBLEMS)["problems"][0]["function"] == "caf\ufffd \ufffd[2J"
    ElementTree.fromstring(vgsafe("report", tmp_path, "--junit", "-", status=PROBLEMS).stdout)
    assert "\033" not in vgsafe("report", tmp_path, status=PROBLEMS).stdout
