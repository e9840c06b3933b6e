"""The caches of UCX and libfabric over real verbs. Stock Open MPI is the control."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PYTHON, SOURCE, STATS, mpirun_command, program, run, stats
from soft_roce import BTL_OFI, CACHE, MTL_OFI, PML_UCX, in_guest

WATCHED, OFF = 1, 2
ROUNDS = 3
# Emulation is slow, so both libraries are told to register messages from 16 KiB on. Left to choose,
# a newer UCX registers them and then copies all the same, as it finds Soft-RoCE slow.
SIZE = 48 << 10
UCX = [*PML_UCX, "--mca", "osc", "ucx", "-x", "UCX_RNDV_THRESH=16K", "-x", "UCX_RNDV_SCHEME=get_zcopy"]
OFI = [*MTL_OFI, "--mca", "osc", "^ucx", "-x", "FI_OFI_RXM_SAR_LIMIT=16384"]
COUNTER = {"ucx": "ucx_cache", "ofi": "libfabric_cache"}
BOTH = pytest.mark.parametrize("transport", COUNTER)

TWO_SIDED = "send ssend isend start startall bsend contiguous indexed bottom bcast ibcast allreduce".split()
MATCHED = ["mrecv", "imrecv"]
ONE_SIDED = "put put_indexed rput accumulate get rget get_accumulate attach".split()
UNHEARD = "overmap mremap discard owned truncate shmat thread".split()

MEMCHECK = ["valgrind", "-q", "--undef-value-errors=no", "--read-inline-info=no"]
MASSIF = ["valgrind", "-q", "--tool=massif", "--massif-out-file=/dev/null", "--read-inline-info=no", "--depth=1"]
SANITIZER = ["-x", "ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=0"]


def cases(calls, routes=("raw",), size=SIZE):
    return [f"{call}:{route}:{side}:{size}" for call in calls for route in routes for side in ("from", "to")]


REUSE = f"send:keep:from:{SIZE}"
FEW = [REUSE, *cases(["send"], ["raw", "truncate"])]


def every_case(transport):
    # A matched receive of a large message never ends on verbs;ofi_rxm, with stock Open MPI too.
    calls = TWO_SIDED + (MATCHED + ONE_SIDED if transport == "ucx" else [])
    return [REUSE, *cases(calls), *cases(["send"], ["munmap", "malloc", *UNHEARD])]


def job(transport, *command, vgsafe=True):
    return mpirun_command(*{"ucx": UCX, "ofi": OFI}.get(transport, []), *STATS, *command, vgsafe=vgsafe)


def calls(*flags):
    return program("transports/stale_calls.c", *flags)


def both(*flags):
    return program("transports/stale_both.c", *flags)


def outcome(result):
    """{case: (wrong rounds, registrations)}"""
    assert result.returncode == 0, result.stdout + result.stderr
    return {case: (int(wrong), int(pins)) for case, wrong, pins in re.findall(r"(\S+) wrong=(\d+) pins=(\d+)", result.stdout)}


def assert_right(result, expected):
    assert {case: wrong for case, (wrong, _) in outcome(result).items()} == dict.fromkeys(expected, 0)


def assert_protection(result, transport, protection):
    """By vgsafe's counter, and by how often the kernel has registered the two reused buffers."""
    assert [counts[COUNTER[transport]] for counts in stats(result.stderr).values()] == [protection] * 2
    pins = outcome(result)[REUSE][1]
    assert pins == 2 if protection == WATCHED else pins >= 2 * ROUNDS


def assert_both_right(result, transport, more=()):
    assert_right(result, [*every_case(transport), *more])
    assert re.findall(r"(\w+): 0 of \d+ rounds wrong", result.stdout) == ["munmap", "raw", "malloc"]


def messages(result):
    return [line for line in result.stderr.splitlines() if "vgsafe[" in line and ": rank " not in line]


SMALL = cases(["ssend", "put", "get"], size=16)
SHORT = [*cases(["isend", "start"], size=2000), *cases(["send"], ["raw", "truncate"], size=8000)]
REGISTER_ALL = ["-x", "UCX_ZCOPY_THRESH=1"]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    commands = {}
    for transport in COUNTER:
        commands[transport] = job(transport, both(), *every_case(transport))
        commands[transport, "stock"] = job(transport, calls(), *FEW, vgsafe=False)
    commands["ucx"] += SHORT
    commands["small"] = job("ucx", *REGISTER_ALL, "-x", "THREADS=1", calls(), *SMALL)
    commands["memhooks"] = job("ofi", "-x", "FI_MR_CACHE_MONITOR=memhooks", calls(), *FEW)
    return in_guest(commands, tmp_path_factory.mktemp("guest"))


@BOTH
def test_no_call_or_release_gives_wrong_data(guest, transport):
    assert_both_right(guest[transport], transport, SHORT if transport == "ucx" else [])
    assert not messages(guest[transport])


@BOTH
def test_stock_open_mpi_gives_wrong_data(guest, transport):
    assert [wrong for wrong, _ in outcome(guest[transport, "stock"]).values()] == [0, 2, 2, 2, 2]


@BOTH
def test_a_reused_buffer_is_registered_once(guest, transport):
    assert_protection(guest[transport], transport, WATCHED)


@BOTH
def test_a_new_buffer_is_registered_once(guest, transport):
    assert outcome(guest[transport])[f"send:raw:from:{SIZE}"][1] == ROUNDS + 1


def test_short_messages_are_not_registered(guest):
    assert {case: outcome(guest["ucx"])[case][1] for case in SHORT} == dict.fromkeys(SHORT, 0)


def test_small_messages_are_guarded_if_ucx_registers_them(guest):
    assert_right(guest["small"], SMALL)


def test_an_unsafe_libfabric_monitor_is_overridden(guest):
    assert_right(guest["memhooks"], FEW)
    (message,) = messages(guest["memhooks"])
    assert "FI_MR_CACHE_MONITOR=memhooks is overridden" in message


@pytest.mark.full
@BOTH
@pytest.mark.parametrize("tool", [MEMCHECK, MASSIF], ids=["memcheck", "massif"])
def test_nothing_is_wrong_under_valgrind(transport, tool, tmp_path):
    result = in_guest({"": job(transport, *tool, both(), *every_case(transport))}, tmp_path, timeout=900)[""]
    assert_both_right(result, transport)
    assert_protection(result, transport, OFF)


OVERFLOW = [f"send:overflow:from:{SIZE}"]


@pytest.fixture(scope="module")
def conditions(tmp_path_factory):
    commands = {}
    confine = program("cache/confine.c", "-lseccomp")
    for transport in COUNTER:
        for name, command in {
            "no-writable-code": [confine, "no-writable-code", calls(), *FEW],
            "no-userfaultfd": [confine, "no-userfaultfd", calls(), *FEW],
            "python": [PYTHON, SOURCE / "tests/transports/stale_arrays.py"],
            "overflow": [calls(), *OVERFLOW],
        }.items():
            commands[transport, name] = job(transport, *command)
    first = program("transports/fabric_first.c", "-lfabric")
    disabled = ["-x", "FI_MR_CACHE_MONITOR=disabled"]
    return in_guest(commands | {
        "disabled": job("ofi", *disabled, calls(), *FEW),
        "first": job("ofi", first),
        "first, disabled": job("ofi", *disabled, first),
        "btl ofi": job("btl", *BTL_OFI, calls(), *FEW),
    }, tmp_path_factory.mktemp("guest"))


@pytest.mark.full
@BOTH
def test_nothing_is_wrong_under_address_sanitizer(transport, tmp_path):
    result = in_guest({"": job(transport, *SANITIZER, both("-fsanitize=address"), *every_case(transport))}, tmp_path)[""]
    assert_both_right(result, transport)
    assert_protection(result, transport, OFF if transport == "ucx" else WATCHED)


@pytest.mark.full
@BOTH
def test_with_writable_code_denied(conditions, transport):
    assert_right(conditions[transport, "no-writable-code"], FEW)
    assert_protection(conditions[transport, "no-writable-code"], transport, OFF if transport == "ucx" else WATCHED)


@pytest.mark.full
@BOTH
def test_with_userfaultfd_denied(conditions, transport):
    assert_right(conditions[transport, "no-userfaultfd"], FEW)
    assert_protection(conditions[transport, "no-userfaultfd"], transport, OFF)


@pytest.mark.full
@BOTH
def test_with_libmpi_loaded_by_dlopen(conditions, transport):
    assert_right(conditions[transport, "python"], ["truncate", "discard"])
    assert stats(conditions[transport, "python"].stderr)[0][COUNTER[transport]] == WATCHED


@pytest.mark.full
@BOTH
def test_more_releases_than_the_log_holds(conditions, transport):
    assert_right(conditions[transport, "overflow"], OVERFLOW)


@pytest.mark.full
def test_the_user_may_turn_libfabrics_cache_off(conditions):
    assert_protection(conditions["disabled"], "ofi", OFF)
    assert not messages(conditions["disabled"])


@pytest.mark.full
def test_libfabric_is_refused_if_its_cache_cannot_be_protected(conditions):
    assert conditions["first"].returncode != 0 and "will not use libfabric" in conditions["first"].stderr
    assert conditions["first, disabled"].returncode == 0


@pytest.mark.full
def test_the_cache_beneath_btl_ofi_is_watched(conditions):
    assert_right(conditions["btl ofi"], FEW)
    assert stats(conditions["btl ofi"].stderr)[0]["libfabric_cache"] == WATCHED


@pytest.mark.full
def test_the_newest_ucx(tmp_path):
    prefix = Path(os.environ.get("VGSAFE_TEST_UCX", CACHE / "ucx"))
    if not (prefix / "lib/libucp.so.0").exists():
        if not shutil.which("micromamba"):
            pytest.skip("install micromamba, or set VGSAFE_TEST_UCX to the prefix of a recent UCX")
        run(["micromamba", "create", "--yes", "--override-channels", "-c", "conda-forge", "-p", prefix, "ucx"], timeout=600)
    # Only UCX comes from there: the guest needs the system's Soft-RoCE driver.
    shutil.copytree(prefix / "lib/ucx", tmp_path / "ucx")
    for library in prefix.glob("lib/libuc[mpst].so.0"):
        shutil.copy(library, tmp_path)
    newest = ["-x", f"LD_LIBRARY_PATH={tmp_path}"]
    sizes = [case for size in (64, 128, 256, 1024, 4096) for case in cases(["isend", "put", "get"], size=size)]
    results = in_guest({
        "native": job("ucx", *newest, calls(), *every_case("ucx"), *sizes),
        "valgrind": job("ucx", *newest, "valgrind", "-q", "--tool=none", calls(), *FEW),
    }, tmp_path, timeout=900)
    assert_right(results["native"], every_case("ucx") + sizes)
    assert_protection(results["native"], "ucx", WATCHED)
    assert_right(results["valgrind"], FEW)
    assert_protection(results["valgrind"], "ucx", OFF)
    assert "unused" not in results["valgrind"].stdout
