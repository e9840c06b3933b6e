"""The tarball, the Debian package and a clone, each installed and then used with no source or build."""

import re
import shutil
import tarfile

import configured
import pytest
from harness import SHARED_MEMORY, STATS, TCP, VGSAFE, run, stats
from installs import JOBS, QUICK_FLAGS, TOOLS, Sandbox, building, clean, copy_of_source, needs_root

pytestmark = [pytest.mark.full, needs_root]

NETPIPE = ["NPopenmpi", "-n", 2, "-p", 0, "-u", 1 << 20, "-o", "/dev/null"]
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return copy_of_source(tmp_path_factory.mktemp("origin") / "vgsafe")


@pytest.fixture(scope="module")
def tarball(repository):
    """Made by `make distcheck`."""
    run(building(repository, "sh", "-c", "autoreconf -i && ./configure"))
    run(building(repository, "make", JOBS, "distcheck", f"DISTCHECK_CONFIGURE_FLAGS={' '.join(QUICK_FLAGS)}"), timeout=3600)
    return next(repository.glob("vgsafe-*.tar.gz"))


def unpack(tarball, folder):
    run(["tar", "-xf", tarball], cwd=folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def assert_netpipe_runs_under_massif(sandbox, *setup):
    sandbox.run(["install", "-d", "-o", "nobody", "/opt/job"])
    massif = ["valgrind", "--tool=massif", "--massif-out-file=profile.%q{OMPI_COMM_WORLD_RANK}"]
    job = [*setup, "mpirun", "-n", 2, *VGSAFE, *STATS, *SHARED_MEMORY, *massif, *NETPIPE]
    result = sandbox.run([*AS_NOBODY, *clean("env", "-C", "/opt/job", *job)], without_checkout=True)
    assert sorted(stats(result.stderr)) == [0, 1] and "Process terminating" not in result.stderr
    for rank in range(2):
        profile = sandbox.changed(f"/opt/job/profile.{rank}")
        assert profile.owner() == "nobody" and re.search(r"(?s)heap_tree=peak.*NPopenmpi", profile.read_text())


def ranks_with_vgsafe(sandbox, *options):
    result = sandbox.run(clean("mpirun", "-n", 2, *STATS, *SHARED_MEMORY, *options, *NETPIPE), without_checkout=True)
    assert "Mbps" in result.stderr
    return sorted(stats(result.stderr))


def test_the_tarball_holds_the_whole_project(repository, tarball):
    with tarfile.open(tarball) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert set(run(["git", "ls-files"], cwd=repository).stdout.split()) - packed == {".ci/run", ".gitignore"}


def test_from_a_clone_in_a_prefix_of_its_own(repository, tmp_path):
    source = tmp_path / "vgsafe"
    run(["git", "clone", "--quiet", repository.as_uri(), source])
    run(["autoreconf", "-i"], cwd=source)
    sandbox = Sandbox(tmp_path / "system")
    sandbox.install(source, "--prefix=/opt/vgsafe", "--without-jemalloc", "--without-verbs")
    shutil.rmtree(source)
    assert not list(sandbox.changed("/opt/vgsafe").rglob("*vgsafe-[mv][ae][lr]*"))
    assert_netpipe_runs_under_massif(sandbox, "sh", "-c", 'eval "$(/opt/vgsafe/bin/vgsafe env)" && "$@"', "sh")


class TestTheTarballInOpenMpisPrefix:
    @pytest.fixture(scope="class")
    def site(self, tarball, tmp_path_factory):
        folder = tmp_path_factory.mktemp("site")
        sandbox = Sandbox(folder / "system")
        source = unpack(tarball, folder)
        sandbox.install(source, "--prefix=/usr")
        shutil.rmtree(source)
        return sandbox

    def test_it_runs_with_no_environment(self, site):
        assert_netpipe_runs_under_massif(site)

    def test_it_is_off_until_it_is_selected(self, site):
        assert ranks_with_vgsafe(site) == []

    def test_the_sites_default_reaches_two_hosts_and_yields_to_a_user(self, site):
        site.add_parameters(f"{configured.words('OMPI_SYSCONFDIR')[0]}/openmpi-mca-params.conf", "memory = vgsafe")
        result = site.run(clean(TOOLS / "two-hosts", *TCP, *STATS, *NETPIPE, "-i"))
        assert sorted(re.findall(r"vgsafe\[(\w+):\d+\]: rank (\d)", result.stderr)) == [("node1", "0"), ("node2", "1")]
        assert "Integrity check passed" in result.stderr and "failed" not in result.stderr
        assert int(result.stdout.split()[-1]) > 1 << 20
        assert ranks_with_vgsafe(site, "--mca", "memory", "^vgsafe") == []


def test_the_debian_package(tarball, tmp_path):
    source = unpack(tarball, tmp_path)
    run(building(source, "dpkg-buildpackage", "--build=binary", "--no-sign"), timeout=3600)
    shutil.rmtree(source)
    (package,) = tmp_path.glob(f"vgsafe_{configured.words('VERSION')[0]}_*.deb")
    assert f"openmpi-bin (>= {configured.words('OMPI_VERSION')[0]})" in run(["dpkg-deb", "-f", package, "Depends"]).stdout

    sandbox = Sandbox(tmp_path / "system")
    diversions = sandbox.run(["dpkg-divert", "--list"]).stdout
    sandbox.run(clean("dpkg", "--install", package))
    assert_netpipe_runs_under_massif(sandbox)
    assert "vgsafe is active here" in sandbox.run(clean("OMPI_MCA_memory=vgsafe", "vgsafe", "doctor"), without_checkout=True).stdout

    sandbox.run(clean("dpkg", "--purge", "vgsafe"))
    assert not list(sandbox.changed("/usr").rglob("*vgsafe*"))
    assert sandbox.run(["dpkg-divert", "--list"]).stdout == diversions
