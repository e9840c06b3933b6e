# mypy: ignore-errors
import shlex
from pathlib import Path

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Vgsafe(AutotoolsPackage):
    """A memory component for Open MPI: a registration cache and an allocator that patch no code,
    and MPI checks for Valgrind."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("jemalloc", default=True, description="Build the heap, libvgsafe-malloc.so")
    variant("verbs", default=True, description="Build the cache for verbs programs")

    for tool in ("c", "cxx", "autoconf", "automake", "libtool", "m4", "pkgconfig"):
        depends_on(tool, type="build")
    depends_on("boost+program_options")
    depends_on("fmt@8:")
    depends_on("jemalloc@5.3: libs=shared,static jemalloc_prefix=none", when="+jemalloc")
    depends_on("jsoncpp@1.9.2:")
    depends_on("liburing")
    depends_on("openmpi@4.1:5.0")
    depends_on("pugixml")
    depends_on("rdma-core", when="+verbs")
    depends_on("valgrind@3.16: ~mpi", type=("build", "link", "run"))

    requires("platform=linux")
    conflicts("%gcc@:10")

    resource(
        name="mustache",
        url="https://github.com/kainjow/Mustache/archive/refs/tags/v4.1.tar.gz",
        sha256="acd66359feb4318b421f9574cfc5a511133a77d916d0b13c7caa3783c0bfe167",
        destination="vendor",
        placement="kainjow",
    )

    @property
    def openmpi_source(self):
        return Path(self.stage.path) / "openmpi"

    @run_before("configure")
    def configure_openmpi(self):
        """Spack's Open MPI has no internal headers, so its source is configured as it was then."""
        openmpi = self.spec["openmpi"]
        with openmpi.package.stage as stage:
            openmpi.package.do_stage()
            copy_tree(stage.source_path, str(self.openmpi_source))
        listing = Executable(openmpi.prefix.bin.ompi_info)("--parsable", output=str)
        line = next(line for line in listing.splitlines() if line.startswith("config:cli:"))
        options = shlex.split(line.removeprefix("config:cli:").strip('"'))
        with working_dir(str(self.openmpi_source)):
            Executable("./configure")(*options, "--disable-mpi-fortran")

    def configure_args(self):
        return [
            f"--with-openmpi={self.spec['openmpi'].prefix}",
            f"--with-openmpi-source={self.openmpi_source}",
            "--disable-werror",
            f"CPPFLAGS=-isystem {self.stage.source_path}/vendor",
            *self.with_or_without("jemalloc"),
            *self.with_or_without("verbs"),
        ]

    def setup_run_environment(self, env):
        path = "OMPI_MCA_mca_base_component_path"
        env.prepend_path(path, self.prefix.lib.vgsafe.openmpi)
        env.append_path(path, self.spec["openmpi"].prefix.lib.openmpi)
        env.set("PMIX_MCA_mca_base_component_path", ":")
