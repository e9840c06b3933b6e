"""The HTML page, in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from cli.support import AWKWARD, CLEAN, PROBLEMS, vgsafe
from cli.synthetic import MPI, bad_write, frame, simple_massif, write_ranks

MARKUP = "Grid<b>::at</code><script>document.title='ran'</script>{{summary}}"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless disable-gpu disable-quic no-first-run disable-background-networking "
                 "disable-component-update disable-sync disable-dev-shm-usage").split():
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def show(browser, results, status):
    page = results / "page.html"
    vgsafe("report", results, "--html", page, status=status)
    browser.get(page.as_uri())
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    return lambda selector: browser.find_elements("css selector", selector)


def test_a_problem_shows_as_text_and_opens_to_all_its_frames(browser, tmp_path):
    bug = bad_write(frame("PMPI_Send", obj=MPI), frame(MARKUP + "x" * 300, 12, file=AWKWARD))
    find = show(browser, write_ranks(tmp_path, [bug], [], [bug]), PROBLEMS)
    assert browser.title == "vgsafe: 1 problem on 3 ranks" and not find("script")
    (problem,) = find(".problem")
    assert MARKUP in problem.text and AWKWARD in problem.text and "ranks 0,2" in problem.text
    assert MPI not in problem.text
    find("summary")[0].click()
    assert MPI in problem.text
    browser.set_window_size(500, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("ranks", [1, 4, 300])
def test_massif_plots_every_rank_to_scale(browser, tmp_path, ranks):
    for rank in range(ranks):
        (tmp_path / f"massif.out.{rank}").write_text(simple_massif((rank + 1) << 20, f"{MARKUP} (a.c:7)"))
    find = show(browser, tmp_path, CLEAN)
    boxes = "return [...document.querySelectorAll(arguments[0])].map(e => e.getBBox().height)"
    for shape in ("#over-time polyline", "#peaks rect"):
        heights = sorted(browser.execute_script(boxes, shape))
        assert 120 <= heights[-1] <= 240
        assert heights == pytest.approx([heights[-1] * n / ranks for n in range(1, ranks + 1)], abs=0.2)
    (holders,) = find("#holders details[open]")
    assert f"rank {ranks - 1}: {ranks}.0 MiB" in holders.text and MARKUP in holders.text
