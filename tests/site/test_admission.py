"""A job that asks for vgsafe gets all of it, or stops with one message."""

import re
import shutil

import configured
import pytest
from harness import PREFIX, TCP, mpirun, program

FRAMEWORKS = ["hook", "memory", "rcache", "mpool"]


def built_for():
    return configured.words("OMPI_VERSION")[0]


def job(*options, release=None, **keywords):
    return mpirun(*TCP, *options, program("site/other_release.c", "-rdynamic"), release or built_for(), check=False, **keywords)


def cause(result):
    assert result.returncode == 1 and "running" not in result.stdout, result.stderr
    (message,) = re.findall(r"vgsafe\[.*?\]: stopping the job: (.*)", result.stderr)
    return message


@pytest.fixture
def plugins(tmp_path):
    return shutil.copytree(PREFIX / "lib/vgsafe/openmpi", tmp_path / "plugins")


def job_with(plugins):
    return job(env={"OMPI_MCA_mca_base_component_path": f"{plugins}:SYSTEM_DEFAULT"})


@pytest.mark.parametrize("release", ["4.1.99", "6.0.0"])
def test_another_release(release):
    assert f"built for Open MPI {built_for()}, but this is Open MPI {release} (/" in cause(job(release=release))


def test_a_release_candidate_counts_as_its_release():
    assert job(release=f"{built_for()}rc2").stdout == "running\n" * 2


def test_another_release_that_does_not_ask_is_left_alone():
    # UCX opens the memory framework, which loads every plugin of its kind.
    ucx = {"OMPI_MCA_osc": "ucx", "UCX_TLS": "self,sm"}
    result = job(release="6.0.0", vgsafe=False, env=ucx)
    assert (result.returncode, result.stdout, result.stderr) == (0, "running\n" * 2, "")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_missing_plugin(plugins, framework):
    (plugins / f"mca_{framework}_vgsafe.so").unlink()
    assert f"is not whole: {plugins}/mca_{framework}_vgsafe.so: cannot open" in cause(job_with(plugins))


def test_a_missing_library(plugins):
    plugin = plugins / "mca_memory_vgsafe.so"
    plugin.write_bytes(plugin.read_bytes().replace(b"libvgsafe.so", b"libmissed.so"))
    assert "is not whole: libmissed.so" in cause(job_with(plugins))


def test_a_plugin_of_another_version(plugins):
    plugin = plugins / "mca_mpool_vgsafe.so"
    name = b"vgsafe".ljust(64, b"\0")
    major = int(configured.words("VERSION")[0].split(".")[0])
    plugin.write_bytes(plugin.read_bytes().replace(name + bytes([major]), name + b"\x09"))
    assert re.search(r"mca_mpool_vgsafe.so is of vgsafe 9\.", cause(job_with(plugins)))


@pytest.mark.parametrize("framework, choice", [("hook", "^vgsafe"), ("rcache", "grdma"), ("mpool", "^hugepage,vgsafe")])
def test_a_plugin_that_a_parameter_leaves_out(framework, choice):
    assert f"the parameter {framework} leaves out" in cause(job("--mca", framework, choice))


def test_lists_that_admit_it():
    assert job("--mca", "rcache", "grdma,vgsafe", "--mca", "mpool", "^hugepage").stdout == "running\n" * 2
