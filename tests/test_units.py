"""Runs every case of the Boost.Test programs, each in a process of its own.

A case that cannot run here says so with BOOST_TEST_MESSAGE("skipped: REASON").
"""

import re

import pytest
from harness import BUILD, run


def cases():
    for binary in sorted(BUILD.glob("tests/*/*_test")):
        for name in re.findall(r"^(\w+)\*", run([binary, "--list_content"]).stderr, re.M):
            yield pytest.param(binary, name, id=f"{binary.parent.name}/{binary.name}/{name}")


@pytest.mark.parametrize("binary, case", list(cases()))
def test_unit(binary, case):
    result = run([binary, f"--run_test={case}", "--log_level=message"])
    if reason := re.search(r"^skipped: (.*)", result.stdout, re.M):
        pytest.skip(reason[1])
