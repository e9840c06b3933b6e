"""configure, DESTDIR, the modulefile and other processors."""

import re

import configured
import pytest
from harness import BUILD, PREFIX, SHARED_MEMORY, SOURCE, STATS, VGSAFE, program, run, stats
from installs import JOBS, building, clean, copy_of_source


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = copy_of_source(tmp_path_factory.mktemp("configure") / "vgsafe")
    run(["autoreconf", "-i"], cwd=folder)
    return folder


def configure(source, *options):
    return run(building(source / "build/options", "../../configure", *options), check=False)


def test_the_summary_says_what_is_left_out(source):
    summary = configure(source, "--without-verbs", "JEMALLOC_ARCHIVE=/nowhere").stdout.rpartition("\nvgsafe ")[2]
    assert f"Open MPI: {configured.words('OMPI_VERSION')[0]} in /usr" in summary
    assert "left out by --without-verbs" in summary and "left out, because it needs the package libjemalloc-dev" in summary


@pytest.mark.parametrize("option, error", [
    ("--with-openmpi=/nowhere", "there is no mpicc in /nowhere/bin"),
    ("--with-openmpi-source=/usr", "/usr is not a folder in which Open MPI was configured"),
])
def test_configure_names_a_wrong_folder(source, option, error):
    result = configure(source, option)
    assert result.returncode != 0 and error in result.stderr


def test_destdir_and_uninstall(tmp_path):
    run(["make", "-C", BUILD, JOBS, "install", f"DESTDIR={tmp_path}"], timeout=900)
    staged = [path for path in tmp_path.rglob("*") if not path.is_dir()]
    inside = tmp_path / PREFIX.relative_to("/")
    assert {inside / "bin/vgsafe", inside / "lib/vgsafe/openmpi/mca_hook_vgsafe.so"} <= set(staged)
    assert [path for path in staged if inside not in path.parents or bytes(tmp_path) in path.read_bytes()] == []
    run(["make", "-C", BUILD, "uninstall", f"DESTDIR={tmp_path}"])
    assert [path for path in inside.rglob("*") if not path.is_dir() or "vgsafe" in path.name] == []


def test_the_modulefile():
    script = """. /usr/share/modules/init/bash
        paths() { env | grep -E '^(PATH|MANPATH|PKG_CONFIG|CMAKE|OMPI|PMIX)' | sort; }
        module use "$0"; before=$(paths)
        module load vgsafe && command -v vgsafe && "$@" && module unload vgsafe && diff <(echo "$before") <(paths)"""
    job = ["mpirun", "-n", 1, *VGSAFE, *STATS, *SHARED_MEMORY, program("plugin/alloc_mem.c"), "sizes"]
    result = run(clean("bash", "-c", script, PREFIX / "share/modulefiles", *job))
    assert result.stdout == f"{PREFIX}/bin/vgsafe\n"
    assert list(stats(result.stderr)) == [0] and result.stderr.count("\n") == 1


def test_the_debian_package_asks_for_what_the_build_needs():
    needed = {name for file in SOURCE.glob("opal_memory_vgsafe/*/packages.txt") for name in file.read_text().split()}
    through_debhelper = {"autoconf", "automake", "g++", "libtool", "make"}
    assert needed - through_debhelper == set(re.findall(r"^ ([a-z]\S+),$", (SOURCE / "debian/control").read_text(), re.M))


@pytest.mark.full
@pytest.mark.parametrize("target, machine", [("aarch64", "AArch64"), ("powerpc64le", "PowerPC64")])
def test_the_core_compiles_for(target, machine, tmp_path):
    sources = [SOURCE / name for name in configured.words("libcore_la_SOURCES") if name.endswith(".cpp")]
    flags = [*configured.words("AM_CXXFLAGS"), "-std=c++20", "-Werror", "-fPIC", f"-I{SOURCE}/opal_memory_vgsafe", f"-I{SOURCE}/include"]
    compiler = f"{target}-linux-gnu-g++"
    run(building(tmp_path, "make", JOBS, f"CXX={compiler}", f"CXXFLAGS={' '.join(flags)}", f"VPATH={SOURCE}",
                 "--eval=%.o: %.cpp; mkdir -p $(@D) && $(CXX) $(CXXFLAGS) -c $< -o $@",
                 *(path.relative_to(SOURCE).with_suffix(".o") for path in sources)), timeout=1800)
    run([compiler, "-shared", "-Wl,-z,defs", *tmp_path.rglob("*.o"), "-o", tmp_path / "libvgsafe.so"])
    assert machine in run(["readelf", "-h", tmp_path / "libvgsafe.so"]).stdout
