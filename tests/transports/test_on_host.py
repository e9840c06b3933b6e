"""What shows without a network card: who is protected, who pays, and whose settings hold."""

import re

import pytest
from harness import SHARED_MEMORY, STATS, TCP, mpirun, program, stats

UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,posix".split()
UNUSED, WATCHED, OFF = 0, 1, 2


def bystander(*options, flags=()):
    result = mpirun(*STATS, *options, program("transports/bystander.c", *flags))
    result.facts = dict(re.findall(r"(watcher|after|malloc)=(\S+)", result.stdout))
    result.counts = stats(result.stderr)[0]
    result.messages = [line for line in result.stderr.splitlines() if "vgsafe[" in line and ": rank " not in line]
    return result


@pytest.mark.parametrize("options", [TCP, SHARED_MEMORY, ["-x", "UCX_TLS=self,posix"]], ids=["tcp", "shm", "default"])
def test_other_transports_start_no_watcher(options):
    result = bystander(*options)
    assert result.facts["watcher"] == "0"
    assert (result.counts["ucx_cache"], result.counts["libfabric_cache"]) == (UNUSED, UNUSED)


def test_ucx_is_watched_until_finalize():
    result = bystander(*UCX)
    assert (result.facts["watcher"], result.facts["after"]) == ("1", "0")
    assert result.counts["ucx_cache"] == WATCHED and result.counts["transport_uncached"] == 0
    assert not result.messages and "UCX" not in result.stdout


def test_ucx_keeps_nothing_without_the_watcher():
    counts = bystander(*UCX, "--mca", "memory_vgsafe_watch", "none").counts
    assert counts["ucx_cache"] == OFF and counts["transport_uncached"] > 0


def test_the_user_may_turn_ucx_events_off():
    result = bystander(*UCX, "-x", "UCX_MEM_EVENTS=no")
    assert (result.counts["ucx_cache"], result.facts["watcher"], result.messages) == (OFF, "0", [])


def test_ucx_does_not_replace_malloc_when_its_hooks_are_deaf():
    result = bystander(*UCX, "-x", "UCX_MEM_MMAP_HOOK_MODE=reloc", "-x", "UCX_MEM_MALLOC_RELOC=y")
    (message,) = result.messages
    assert result.facts["malloc"] == "libc.so.6" and "UCX_MEM_MALLOC_RELOC" in message


def test_messages_from_a_shared_mapping_do_not_pile_up_in_ucx():
    result = mpirun(*UCX, program("transports/many_shared.c"), ranks=1)
    assert int(result.stdout) < 20 << 10


@pytest.mark.parametrize("setting, copied", [("auto", True), ("100", False)])
def test_short_messages_are_copied_unless_the_user_wants_zero_copy(setting, copied):
    result = mpirun(*UCX, *STATS, "-x", f"UCX_ZCOPY_THRESH={setting}", program("transports/short_messages.c"))
    assert [counts["transport_uncached"] == 0 for counts in stats(result.stderr).values()] == [copied] * 2


def test_a_demand_for_a_cache_is_overridden_under_a_sanitizer():
    settings = ["-x", "UCX_RCACHE_ENABLE=y", "-x", "UCX_MEM_EVENTS=yes", "-x", "ASAN_OPTIONS=detect_leaks=0"]
    result = bystander(*UCX, *settings, flags=("-fsanitize=address",))
    assert result.counts["ucx_cache"] == OFF and result.facts["malloc"].startswith("libasan")
    (message,) = result.messages
    assert "UCX_RCACHE_ENABLE=y, UCX_MEM_EVENTS=yes" in message and "under a sanitizer" in message


def test_ucx_has_no_cache_under_valgrind_and_says_nothing():
    result = bystander(*UCX, "valgrind", "-q", "--tool=none")
    assert result.counts["ucx_cache"] == OFF
    assert not result.messages and "unused" not in result.stdout + result.stderr
