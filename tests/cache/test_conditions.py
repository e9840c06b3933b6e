"""The cache's tests again, in the conditions that fool other caches."""

import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, program, run

BINARY = BUILD / "tests/cache/cache_test"
LIBRARY = BUILD / "tests/cache/.libs/array.so"
ROUTES = ["--run_test=routes_*,another_thread_*", "--log_level=message", "--color_output=no"]
CONCURRENT = "threads_*,random_steps_*,caches_come_*,callbacks_*,released_pins_*"


def checked(result):
    return set(re.findall(r"route checked: (.*)", result.stdout))


def sanitized(kind, folder, tests):
    core = SOURCE / "opal_memory_vgsafe"
    sources = [file for part in ("os", "watch", "cache", "pool") for file in (core / part).glob("*.cpp")]
    sources += [SOURCE / f"tests/cache/{name}.cpp" for name in ["fixtures", *tests]]
    compiler = ["g++", "-std=c++20", "-g1", "-pthread", f"-fsanitize={kind}", "-fno-sanitize-recover=all"]
    flags = [f"-I{core}", "-DBOOST_TEST_DYN_LINK", f'-DTEST_LIBRARY="{LIBRARY}"']
    objects = [folder / f"{file.parent.name}-{file.stem}.o" for file in sources]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda file, output: run([*compiler, *flags, "-c", file, "-o", output]), sources, objects))
    run([*compiler, *objects, "-o", folder / kind, "-lboost_unit_test_framework", "-luring", "-libverbs"])
    # Their shadow memory does not fit every randomised layout.
    return ["setarch", "--addr-no-randomize", folder / kind]


@pytest.mark.parametrize("confinement", ["no-userfaultfd", "no-writable-code", "unprivileged"])
def test_routes_when_confined(confinement):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        binary, library = (shutil.copy(file, folder) for file in (BINARY, LIBRARY))
        confine = program("cache/confine.c", "-lseccomp", compiler="cc")
        result = run([confine, confinement, binary, *ROUTES], cwd=folder, env={"VGSAFE_TEST_LIBRARY": library})
    assert len(checked(result)) >= 55
    assert result.stderr.count("registrations are not cached") == (confinement == "no-userfaultfd")


def test_routes_under_memcheck():
    # On idle cores, Valgrind's default lock lets a thread that spins keep the others from running.
    valgrind = ["valgrind", "-q", "--undef-value-errors=no", "--fair-sched=yes"]
    result = run([*valgrind, BINARY, *ROUTES], env={"VGSAFE_TEST_ROUNDS": 200})
    assert len(checked(result)) >= 45


def test_address_sanitizer(tmp_path):
    binary = sanitized("address,undefined", tmp_path, ["release_routes", "model", "threads", "limits"])
    assert len(checked(run([*binary, *ROUTES]))) >= 50
    run([*binary, f"--run_test={CONCURRENT}"])


def test_thread_sanitizer(tmp_path):
    binary = sanitized("thread", tmp_path, ["model", "threads", "limits"])
    run([*binary, f"--run_test={CONCURRENT}"], env={"TSAN_OPTIONS": "halt_on_error=1"})


@pytest.mark.full
@pytest.mark.parametrize("case, variable, amount", [
    ("threads_never_read_stale", "OPERATIONS", 10_000_000),
    ("threads_never_hang_at_a_cap", "OPERATIONS", 10_000_000),
    ("a_storm_of_releases_*", "RELEASES", 1_000_000),
    ("another_thread_takes_*", "ROUNDS", 100_000),
    ("random_steps_*", "SEEDS", 200),
])
def test_at_length(case, variable, amount):
    result = run([BINARY, f"--run_test={case}", "--log_level=message"], env={f"VGSAFE_TEST_{variable}": amount}, timeout=1200)
    print(result.stdout)
    assert "No errors detected" in result.stderr
