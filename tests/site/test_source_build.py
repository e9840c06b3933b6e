"""An Open MPI that is built from source: see build-openmpi for how it differs from the package."""

import re

import configured
import pytest
from harness import PREFIX, SCRATCH, SHARED_MEMORY, STATS, VGSAFE, mpirun, openmpi_major, program, run, stats
from installs import TOOLS, Sandbox, building, clean, copy_of_source, needs_root

pytestmark = [pytest.mark.full, needs_root]

OPENMPI = SCRATCH / "cache" / "site-openmpi"
SITE = OPENMPI / "prefix"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    run(clean(TOOLS / "build-openmpi", OPENMPI), timeout=7200)
    folder = copy_of_source(tmp_path_factory.mktemp("source") / "vgsafe")
    run(["autoreconf", "-i"], cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(source):
    sandbox = Sandbox(source.parent / "system", "--overlay", SITE)
    sandbox.build = sandbox.install(source, f"--prefix={SITE}", f"--with-openmpi={SITE}", f"--with-openmpi-source={OPENMPI}/build")
    return sandbox


def its_program(name, *flags):
    return program(name, *flags, compiler=SITE / "bin/mpicc")


def job(site, *arguments, ranks=1, **keywords):
    """5.0 is built without a launcher, and uses the system's."""
    return site.run(clean("mpirun", "-n", ranks, *SHARED_MEMORY, *arguments, path=f"{SITE}/bin:/usr/bin"), **keywords)


def test_it_is_unlike_the_package(source):
    listing = run(clean(SITE / "bin/ompi_info", "--parsable")).stdout
    assert "options:visibility:yes" in listing and "mca:memory:patcher" not in listing
    assert not list(SITE.rglob("opal_config.h"))


def test_configure_asks_for_the_source(source):
    result = run(building(source / "build/without", "../../configure", f"--with-openmpi={SITE}"), check=False)
    assert result.returncode != 0 and "--with-openmpi-source=DIR" in result.stderr


def test_every_symbol_is_exported(site):
    libraries = [SITE / path.relative_to(site.changed(SITE)) for path in site.changed(SITE).rglob("*.so")]
    assert len(libraries) >= 5
    assert "undefined" not in site.run(clean(f"LD_LIBRARY_PATH={SITE}/lib", "ldd", "-r", *libraries)).stdout


@pytest.mark.parametrize("case", ["sizes", "alignment", "double_free"])
def test_alloc_mem(site, case):
    assert list(stats(job(site, *VGSAFE, *STATS, its_program("plugin/alloc_mem.c"), case).stderr)) == [0]


def test_the_cache(site):
    flags = site.run(["make", "--silent", "-C", site.build, "print-OPAL_CPPFLAGS"]).stdout.split()
    result = job(site, *VGSAFE, *STATS, its_program("plugin/rcache_client.c", *flags, "-lopen-pal"), "kept")
    assert stats(result.stderr)[0]["hits"] > 0


def test_memcheck_finds_an_mpi_error(site):
    result = job(site, *VGSAFE, "valgrind", "-q", its_program("site/changed_send.c"))
    assert "vgsafe[send-modified]" in result.stderr


def test_sessions(site):
    if openmpi_major() < 5:
        pytest.skip("Open MPI 4.1 has no sessions")
    assert sorted(stats(job(site, *VGSAFE, *STATS, its_program("site/mpi4.c"), "session", ranks=2).stderr)) == [0, 1]


def test_each_build_serves_its_own_open_mpi_and_refuses_the_other(site):
    theirs, ours = (its_program("plugin/alloc_mem.c"), "sizes"), (program("plugin/alloc_mem.c"), "sizes")
    mpirun(*SHARED_MEMORY, *ours, ranks=1)
    version = configured.words("OMPI_VERSION")[0]
    refusal = rf"stopping the job: .* built for Open MPI {version}, but this is Open MPI {version} \((.*)\), configured in a way"

    def with_plugins(folder, *options):
        return *options, "env", f"OMPI_MCA_mca_base_component_path={folder}:SYSTEM_DEFAULT"

    result = job(site, *with_plugins(PREFIX / "lib/vgsafe/openmpi", *VGSAFE), *theirs, check=False)
    assert result.returncode == 1 and re.findall(refusal, result.stderr)[0].startswith(str(SITE))
    result = mpirun(*with_plugins(site.changed(SITE / "lib/openmpi"), *SHARED_MEMORY), *ours, ranks=1, check=False)
    assert result.returncode == 1 and not re.findall(refusal, result.stderr)[0].startswith(str(SITE))


def test_uninstall_leaves_no_file(site):
    site.run(building(site.build, "make", "uninstall"))
    left = list(site.changed(SITE).rglob("*"))
    assert [path for path in left if not path.is_dir() or "vgsafe" in path.name] == []
