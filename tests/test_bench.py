"""That `make bench` runs and reports. No time is judged."""

import json

import pytest
from harness import BUILD, run
from installs import JOBS
from soft_roce import in_guest

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    run(["make", JOBS, "-C", BUILD, "bench", f"BENCH_FLAGS=--repeats 2 --output {folder} ucx_guard"], timeout=900)
    return folder


def test_it_writes_a_table_json_and_a_plot(results):
    document = json.loads((results / "results.json").read_text())
    assert document["machine"]["pins"] == "io_uring"
    assert {cell["who"] for cell in document["results"]} >= {"vgsafe", "stock"}
    assert all(len(cell["samples"]) == 2 for cell in document["results"])
    assert "| 8 B " in (results / "results.md").read_text()
    assert len(list(results.glob("*.svg"))) == 1


def test_it_pins_with_the_verbs_device_if_there_is_one(results, tmp_path):
    which = BUILD / "benchmarks/which_pins"
    guest = in_guest({
        "found": [which],
        "unknown": ["env", "VGSAFE_BENCH_DEVICE=mlx5_9", which],
        "buffers": ["sh", "-c", 'echo pinned api 3 65536 65536 | "$0"', BUILD / "benchmarks/heap/buffers"],
    }, tmp_path)
    assert guest["found"].stdout == "verbs on rxe0\n"
    assert guest["unknown"].stdout == "none (VGSAFE_BENCH_DEVICE: No such device)\n"
    assert float(guest["buffers"].stdout) > 0 and guest["buffers"].pins == [65536] * 3
