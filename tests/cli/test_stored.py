"""What earlier releases wrote still opens. Never edit stored/: add a folder for a new version."""

import json
import shutil

import pytest

from cli.support import HERE, PROBLEMS, refusal, report

VERSIONS = pytest.mark.parametrize("stored", sorted((HERE / "stored").iterdir()), ids=lambda p: p.name)


def includes(new, old):
    """Later releases may add members."""
    if isinstance(old, dict):
        return all(key in new and includes(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


@VERSIONS
def test_a_result_folder_gives_the_report_that_it_gave_then(stored):
    then = json.loads((stored / "report.json").read_text())
    now = report("run-1", cwd=stored, status=PROBLEMS)
    assert [p["kind"] for p in now["problems"]] == ["InvalidWrite", "Leak_DefinitelyLost"]
    for problem in then["problems"]:
        del problem["source"]  # The source file is not stored.
    assert includes(now, then)


@VERSIONS
@pytest.mark.parametrize("baseline", ["report.json", "run-1"])
def test_a_baseline_still_knows_its_problems(stored, baseline):
    found = report("run-1", "--baseline", baseline, cwd=stored)
    assert found["summary"] == "no new problems on 2 ranks, 2 known"


def test_a_folder_from_a_later_release_is_refused(tmp_path):
    record = shutil.copytree(HERE / "stored/version-1/run-1", tmp_path / "run") / "rank-1/rank.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    assert "needs a newer vgsafe" in refusal("report", tmp_path / "run")
