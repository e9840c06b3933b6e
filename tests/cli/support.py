"""Calls the installed command."""

import json
import shutil
from pathlib import Path

import harness

VGSAFE = harness.PREFIX / "bin/vgsafe"
HERE = Path(__file__).parent
CLEAN, PROBLEMS, WRONG_USE, FAILED = 0, 1, 2, 3
# Spaces, what Valgrind and shells expand, markup, and three scripts.
AWKWARD = "a b%p 'q' $x <i>&ü日本עב"


def vgsafe(*arguments, status=CLEAN, command=VGSAFE, **options):
    result = harness.run([command, *arguments], check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def report(*arguments, **options):
    return json.loads(vgsafe("report", "--json", "-", *arguments, **options).stdout)


def refusal(*arguments, **options):
    """The one line with which the command refuses."""
    result = vgsafe(*arguments, status=WRONG_USE, **options)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("vgsafe: ")
    return line


def job():
    return harness.program("cli/job.c")


def line_of(marker):
    """The number of the line of job.c that ends in this comment."""
    lines = (HERE / "job.c").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))
    return number


def mesh_place():
    return f"grow (job.c:{line_of('mesh')}), from main (job.c:{line_of('growth')})"


def moved_install(prefix):
    """Copies the install, and returns its command."""
    shutil.copytree(harness.PREFIX, prefix, symlinks=True)
    return prefix / "bin/vgsafe"


def script(path, text):
    path.write_text("#!/bin/sh\n" + text + "\n")
    path.chmod(0o755)
    return path
