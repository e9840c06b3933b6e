"""Open MPI 5.0, from a system that has 4.1."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import configured
import pytest
from harness import BUILD, PREFIX, SOURCE, TCP, VGSAFE, mpirun, openmpi_major, run
from installs import clean, needs_root

pytestmark = [pytest.mark.full, needs_root, pytest.mark.skipif("openmpi_major() >= 5", reason="this is Open MPI 5.0")]

ROOT = Path(os.environ.get("VGSAFE_DEBIAN13", BUILD / "debian13"))
IN_DEBIAN13 = SOURCE / "scripts/in-debian13"
PLUGINS = "lib/vgsafe/openmpi"
NETPIPE = ["NPopenmpi", "-n", 1, "-u", 8, "-o", "/dev/null"]


def test_the_same_suite(capsys):
    # Lint is left out: each release of clang-format lays code out in its own way.
    with capsys.disabled():
        print("\nOn Debian 13:", flush=True)
        assert subprocess.run([IN_DEBIAN13, "scripts/test", "--full", "--ignore=tests/test_lint.py"]).returncode == 0


def test_each_series_refuses_the_others_plugins():
    run([IN_DEBIAN13, "sh", "-c", "scripts/install-packages opal_memory_vgsafe/ netpipe-openmpi && scripts/build"], timeout=3600)
    old = configured.words("OMPI_VERSION")[0]

    def plugins(folder):
        return "env", f"OMPI_MCA_mca_base_component_path={folder}:SYSTEM_DEFAULT"

    def on_new(*options):
        command = clean("mpirun", "-n", 2, *TCP, *options, *plugins("/tmp/other-series"), *NETPIPE)
        return run([IN_DEBIAN13, *command], check=False)

    def on_old(*options):
        folder = ROOT / SOURCE.relative_to("/") / "build/prefix" / PLUGINS
        return mpirun(*TCP, *options, *plugins(folder), *NETPIPE, vgsafe=False, check=False)

    shutil.copytree(PREFIX / PLUGINS, ROOT / "tmp/other-series", dirs_exist_ok=True)
    for job, built_for, running in [(on_new, old, r"5\.0\.\d+"), (on_old, r"5\.0\.\d+", old)]:
        result = job(*VGSAFE)
        assert result.returncode == 1 and "Mbps" not in result.stderr
        assert len(re.findall(f"built for Open MPI {built_for}, but this is Open MPI {running} ", result.stderr)) == 1
        result = job()
        assert result.returncode == 0 and "Mbps" in result.stderr, result.stderr
