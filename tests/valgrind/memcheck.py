"""Runs a job under Valgrind, and reads what it reported."""

import functools
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import SCRATCH, SHARED_MEMORY, SOURCE, mpirun, program, run

HERE = SOURCE / "tests" / "valgrind"
STRICT = ["--leak-check=full", "--show-leak-kinds=all", "--errors-for-leak-kinds=all"]
UCX = """--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any
    -x UCX_TLS=posix,sysv,cma,self""".split()
# The sender writes into the receiver's memory, as a network card would.
PEER_WRITES = [*SHARED_MEMORY, *"--mca btl_vader_flags send,put,inplace".split()]
UCX_PEER_WRITES = [*UCX, "-x", "UCX_RNDV_SCHEME=put_zcopy"]
NAMED = re.compile(r"vgsafe\[([a-z-]+)\]: ")


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    line: int
    object: str


@dataclass
class Error:
    kind: str  # vgsafe's name for it, or else Valgrind's
    stacks: list

    def place(self, stack=0):
        """The first (file, line) of a stack that lies in a test program."""
        frames = self.stacks[stack] if stack < len(self.stacks) else []
        return next(((f.file, f.line) for f in frames if f.file and (HERE / f.file).exists()), None)

    def __repr__(self):
        return self.kind + "".join(
            "\n    " + " < ".join(f"{f.function or Path(f.object).name}:{f.line}" for f in stack)
            for stack in self.stacks
        ) + "\n"


def read_errors(path):
    errors = []
    for element in ElementTree.parse(path).iterfind("error"):
        stacks = [
            [Frame(f.findtext("fn", ""), f.findtext("file", ""), int(f.findtext("line", "0")),
                   f.findtext("obj", "")) for f in stack]
            for stack in element.iterfind("stack")
        ]
        kind = element.findtext("kind")
        texts = [stacks[0][0].function, element.findtext("auxwhat", "")]
        if kind == "MismatchedFree":
            texts = [frame.function for stack in stacks for frame in stack]
        named = next(filter(None, map(NAMED.search, texts)), None)
        errors.append(Error(named[1] if named else kind, stacks))
    return errors


def new_folder():
    SCRATCH.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="valgrind-", dir=SCRATCH))


def valgrind_command(tool="memcheck", valgrind="valgrind"):
    return [valgrind, f"--tool={tool}", *(STRICT if tool == "memcheck" else []),
            "--error-exitcode=1", "--xml=yes", "--xml-file=errors.%p.xml"]


def gather(result, folder):
    """Adds `by_rank`, a list of errors for each process, and `errors`, which has them all."""
    result.by_rank = [read_errors(path) for path in sorted(folder.glob("errors.*.xml"))]
    result.errors = [error for errors in result.by_rank for error in errors]
    return result


def check(*command, mpi=(), options=(), tool="memcheck", valgrind="valgrind", faulty=False, **more):
    folder = more.pop("cwd", None) or new_folder()
    # At a rank's failure mpirun would end the others before they have reported.
    options = [*options, "--error-exitcode=0"] if faulty else options
    result = mpirun(*mpi, *valgrind_command(tool, valgrind), *options, *command, cwd=folder, check=False, **more)
    return gather(result, folder)


def assert_clean(result, ranks=2):
    assert result.errors == [], result.errors
    assert result.stdout == "finished\n" * ranks, result.stdout + result.stderr
    assert (result.returncode, len(result.by_rank)) == (0, ranks), result.stderr


def legal_program(*flags):
    parts = [HERE / f"legal_{part}.c" for part in ("messages", "collectives", "storage")]
    return program("valgrind/legal.c", *parts, *flags)


@functools.cache
def newest_valgrind():
    if shutil.which("micromamba") is None:
        pytest.skip("conda-forge's Valgrind needs micromamba")
    prefix = SCRATCH / "cache" / "conda-valgrind"
    if not (prefix / "bin" / "valgrind").exists():
        run(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "valgrind"], timeout=900)
    return prefix / "bin" / "valgrind"


@dataclass(frozen=True)
class Expected:
    """A report that a comment in a test program asks for."""

    source: str
    kind: str
    line: int
    at_creation: bool
    earlier: int | None
    more: bool

    def matches(self, error):
        return (
            error.kind == self.kind
            and error.place(int(self.at_creation)) == (self.source, self.line)
            and (self.earlier is None or error.place(1) == (self.source, self.earlier))
        )

    def explains(self, error):
        return self.matches(error) or (self.more and error.place() == (self.source, self.line))

    def __str__(self):
        return f"{self.source}:{self.line}:{self.kind}"


def expected_in(source):
    found, earlier = [], None
    for number, line in enumerate((HERE / source).read_text().splitlines(), 1):
        if re.search(r"(//|!) earlier$", line):
            earlier = number
        if mark := re.search(r"(?://|!) (finds|leaks) ([\w-]+)(, and more)?$", line):
            found.append(Expected(source, mark[2], number, mark[1] == "leaks", earlier, bool(mark[3])))
            earlier = None
    return found


def assert_reports(result, expected, ranks=2):
    """Each rank has each expected report once, and no other."""
    assert len(result.by_rank) == ranks and result.stdout.count("finished") == ranks, result.stderr
    assert "FAILED" not in result.stdout, result.stdout
    for errors in result.by_rank:
        for report in expected:
            count = sum(map(report.matches, errors))
            assert count == 1 or (report.more and count > 1), f"{report}: {errors}"
        others = [e for e in errors if not any(report.explains(e) for report in expected)]
        assert not others, others
