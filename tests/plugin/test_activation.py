import re

import pytest
from configured import internal_flags
from harness import PREFIX, SHARED_MEMORY, SOURCE, STATS, TCP, mpirun, openmpi_major, program, run, stats

ACTIVE = "memory=vgsafe advertised=0 patched=0 core=1 delivered=1\n"


def probe(*options, **keywords):
    return mpirun(*options, program("plugin/activation.c", *internal_flags()), **keywords)


def client(*options, expect, **keywords):
    return mpirun(*SHARED_MEMORY, *options, program("plugin/rcache_client.c", *internal_flags()), expect, ranks=1, **keywords)


@pytest.mark.parametrize("transport", [SHARED_MEMORY, TCP, []], ids=["shared memory", "tcp", "default"])
def test_the_option_is_all_it_takes(transport):
    result = probe(*transport)
    assert (result.stdout, result.stderr) == (ACTIVE, "")


def test_the_environment_selects_it():
    assert probe(*TCP, vgsafe=False, env={"OMPI_MCA_memory": "vgsafe"}).stdout == ACTIVE


def test_the_parameter_file_selects_it(tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("memory = vgsafe\nmemory_vgsafe_stats = true\n")
    result = probe(*TCP, vgsafe=False, env={"HOME": tmp_path})
    assert result.stdout == ACTIVE
    assert sorted(stats(result.stderr)) == [0, 1]


@pytest.mark.parametrize("selection", [[], ["--mca", "memory", "^vgsafe"]], ids=["unset", "negated"])
def test_unselected_it_does_nothing(selection):
    result = probe(*TCP, *selection, *STATS, vgsafe=False)
    assert "memory=vgsafe" not in result.stdout and "core=0 delivered=1" in result.stdout
    assert result.stderr == ""


def test_unselected_the_stock_cache_and_patcher_serve():
    assert "opal_mem_hooks_support_level() == 0" in client(expect="kept", vgsafe=False, check=False).stderr


def test_the_manual_lists_what_ompi_info_does():
    listing = run(["ompi_info", "--parsable", "--param", "memory", "vgsafe", "--level", "9"]).stdout
    names = set(re.findall(r":(?:param|pvar):memory_vgsafe_(\w+):", listing))
    assert {"stats", "max_pinned", "hits", "misses", "evictions", "retained_bytes"} <= names
    manual = (SOURCE / "docs/parameters.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.M)) == names


@pytest.mark.parametrize("name, value, allowed", [
    ("max_pinned", "lots", "from 64K to 1E, or unlimited"),
    ("max_regions", "0", "from 1 to 1073741824, or unlimited"),
    ("watch", "heap", "one of all, owned, none"),
    ("stats", "2", "0 or 1"),
])
def test_a_bad_value_stops_the_job(name, value, allowed):
    result = probe(*TCP, "--mca", f"memory_vgsafe_{name}", value, check=False)
    assert result.returncode != 0 and "delivered" not in result.stdout
    assert re.search(f'memory_vgsafe_{name} is "{value}", but must be .*{allowed}', result.stderr)


@pytest.mark.parametrize("leave_pinned, expect", [(None, "kept"), (1, "kept"), (0, "dropped")])
def test_the_rcache_interface(leave_pinned, expect):
    result = client(*STATS, expect=expect, env={"OMPI_MCA_mpi_leave_pinned": leave_pinned})
    counts = stats(result.stderr)[0]
    names = ("hits", "misses", "invalidations", "evictions", "uncached_requested", "pinned_bytes")
    assert [counts[name] for name in names] == ([3, 6, 1, 2, 2, 0] if expect == "kept" else [0, 0, 0, 0, 3, 0])


def test_with_userfaultfd_forbidden_one_message_gives_cause_and_cure():
    confine = program("cache/confine.c", "-lseccomp", compiler="cc")
    result = mpirun(*SHARED_MEMORY, confine, "no-userfaultfd", program("plugin/rcache_client.c", *internal_flags()), "dropped")
    assert result.stderr.count("\n") == 1
    assert "userfaultfd: Operation not permitted" in result.stderr and "seccomp" in result.stderr


def test_it_needs_no_writable_code():
    client(program("cache/confine.c", "-lseccomp", compiler="cc"), "no-writable-code", expect="kept")


def test_the_plugins_export_only_their_components():
    plugins = list(PREFIX.glob("lib/**/mca_*_vgsafe.so"))
    assert len(plugins) == (4 if openmpi_major() < 5 else 5)
    for plugin in plugins:
        symbols = run(["nm", "-D", "--defined-only", "--format=just-symbols", plugin]).stdout.split()
        assert [name for name in symbols if not name.startswith("_Z")] == [f"{plugin.stem}_component"]
