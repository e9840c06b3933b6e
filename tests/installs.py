"""Builds and installs vgsafe as a site does, without changing this system."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, SCRATCH, SOURCE, environment, run

TOOLS = SOURCE / "tests" / "site"
JOBS = f"-j{len(os.sched_getaffinity(0))}"
# With one set of flags and one relative path to the source, the builds share their objects.
QUICK_FLAGS = ["CFLAGS=-O0", "CXXFLAGS=-O0", "--enable-werror"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="private mounts need root")


def clean(*command, path="/usr/sbin:/usr/bin"):
    """The command, with the settings that keep MPI on loopback and none that lead to vgsafe."""
    settings = [f"{name}={value}" for name, value in environment().items()
                if re.match("OMPI_|PRTE_", name) and "component_path" not in name]
    return ["env", "-i", f"PATH={path}", "HOME=/tmp", *settings, *command]


def building(folder, *command):
    """The command, in a folder that it may make, with a compiler cache."""
    folder.mkdir(parents=True, exist_ok=True)
    return clean(f"CCACHE_DIR={SCRATCH}/cache/ccache", f"CCACHE_BASEDIR={folder.parent.parent}",
                 "env", "-C", folder, *command, path="/usr/lib/ccache:/usr/sbin:/usr/bin")


def copy_of_source(folder):
    """A git repository that holds this working tree."""
    folder.mkdir(parents=True)
    script = """git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --null --ignore-failed-read -T - -c | tar -x
        git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm copy"""
    run(["bash", "-ec", script, SOURCE], cwd=folder)
    return folder


class Sandbox:
    def __init__(self, state, *options):
        self.state, self.options = state, options

    def run(self, command, *, without_checkout=False, **keywords):
        hidden = ["--hide", BUILD, "--hide", SOURCE] if without_checkout else []
        return run([TOOLS / "sandbox", self.state, *self.options, *hidden, *command], cwd="/", **keywords)

    def changed(self, path):
        """Where the sandbox keeps its own version of a path."""
        return self.state / "upper" / Path(path).relative_to("/")

    def install(self, source, *options):
        """Builds in a new folder below the source, and returns that."""
        build = source / "build" / "site"
        configure = building(build, "../../configure", *QUICK_FLAGS, *options)
        result = self.run(configure, check=False)
        if remedy := re.search(r"^ +(dpkg-divert .*)", result.stderr, re.M):
            self.run(remedy[1].split())
            result = self.run(configure)
        assert result.returncode == 0, result.stderr
        self.run(building(build, "make", JOBS, "install"), timeout=1800)
        return build

    def add_parameters(self, file, text):
        self.run(["sh", "-c", 'printf "\\n%s\\n" "$1" >>"$0"', file, text])
