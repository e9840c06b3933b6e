"""--baseline fails only on new problems."""

import json
import os
import time

import harness
import pytest

from cli.support import CLEAN, FAILED, PROBLEMS, refusal, report, vgsafe
from cli.synthetic import bad_write, frame, write_ranks


@pytest.fixture
def compare(tmp_path):
    """Runs two versions of one function, in which each line that holds `!` is an error."""

    def results(lines, with_source):
        source = tmp_path / "app.c"
        source.unlink(missing_ok=True)
        if with_source:
            source.write_text("\n".join(lines))
        bad = [number for number, line in enumerate(lines, 1) if "!" in line]
        return write_ranks(tmp_path / "out", [bad_write(frame("f", n, folder=tmp_path)) for n in bad])

    def new_lines(old, new, status, with_source=True):
        known = tmp_path / "known.json"
        vgsafe("report", results(old, with_source), "--json", known, status=PROBLEMS)
        found = report(results(new, with_source), "--baseline", known, status=status)
        return [problem["line"] for problem in found["problems"] if not problem["known"]]

    return new_lines


@pytest.mark.parametrize("with_source", [True, False])
def test_moved_and_indented_lines_are_known(compare, with_source):
    assert compare(["a = !1", "b!"], ["", "b!", "", "\t a=!1"], CLEAN, with_source) == []


def test_a_new_problem_beside_a_known_one_is_singled_out(compare):
    assert compare(["a!"], ["b!", "a!"], PROBLEMS) == [1]


def test_a_fixed_problem_does_not_excuse_a_new_one(compare):
    assert compare(["a!"], ["b!"], PROBLEMS) == [1]


@pytest.mark.parametrize("with_source", [True, False])
def test_a_copy_of_a_known_line_is_new(compare, with_source):
    assert compare(["", "a!"], ["a!", "a!"], PROBLEMS, with_source) == [1]


def test_a_source_file_that_changed_after_the_run_is_not_quoted(tmp_path):
    (tmp_path / "app.c").write_text("  first();\n")
    results = write_ranks(tmp_path / "out", [bad_write(frame("f", 1, folder=tmp_path))])
    assert report(results, status=PROBLEMS)["problems"][0]["source"] == "first();"
    os.utime(tmp_path / "app.c", (time.time() + 5,) * 2)
    assert "source" not in report(results, status=PROBLEMS)["problems"][0]


def test_results_serve_as_a_baseline_whatever_the_folder_and_optimiser(tmp_path):
    old = write_ranks(tmp_path / "old", [bad_write(frame("f", 1)), bad_write(frame("g", 2))])
    new = write_ranks(tmp_path / "new", [bad_write(frame("f.constprop.0", 9, folder="/ci/17"))])
    assert vgsafe("report", new, "--baseline", old).stdout == (
        "vgsafe: no new problems on 1 rank, 1 known, 1 gone (memcheck)\n"
    )
    file = new / "vg.900.xml"
    file.write_text(file.read_text()[:-20])
    vgsafe("report", new, "--baseline", old, status=FAILED)


@pytest.mark.parametrize("text, cause", [
    ('{"format": "vgsafe-report", "version": 1, "problems": [', "not a whole JSON report"),
    ("", "not a whole JSON report"),
    ('{"version": "2.1.0"}', "not in the format vgsafe-report"),
    ('{"format": "vgsafe-report", "version": 99}', "needs a newer vgsafe"),
    (json.dumps({"format": "vgsafe-report", "version": 1, "problems": [1]}), "without a fingerprint"),
])
def test_a_bad_baseline_is_refused_before_the_job_starts(tmp_path, text, cause):
    (tmp_path / "old.json").write_text(text)
    assert cause in refusal("run", "--baseline", "old.json", "true", cwd=tmp_path)
    assert not (tmp_path / "vgsafe-results").exists()


def test_a_real_program_survives_moved_lines(tmp_path):
    def run(head, *options, status):
        body = "int main(void) {\n  char* p = malloc(1);\n  p[1] = 0;\n  free(p);\n}\n"
        (tmp_path / "a.c").write_text("#include <stdlib.h>\n" + head + body)
        harness.run(["cc", "-g", "-w", "a.c"], cwd=tmp_path)
        return vgsafe("run", "-n", 1, *options, "a.out", cwd=tmp_path, status=status).stderr

    run("", status=PROBLEMS)
    assert "1 known" in run("\n\n", "--baseline", "vgsafe-results", status=CLEAN)
