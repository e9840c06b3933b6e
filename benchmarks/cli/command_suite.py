#!/usr/bin/python3
"""What the vgsafe command adds to a run, and how fast it merges results."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import sample

Command = Sequence[str | Path]

TRANSPORT = "--mca pml ob1 --mca btl self,vader".split()
EMPTY = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n"
MEGABYTE = 1_000_000


def seconds(command: Command, folder: Path, status: int = 0) -> float:
    start = time.perf_counter()
    result = subprocess.run(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=300
    )
    elapsed = time.perf_counter() - start
    if result.returncode != status:
        raise RuntimeError(f"{command[:4]} exited with {result.returncode}: {result.stderr!r}")
    return elapsed


def compile_program(folder: Path, name: str, source: str) -> None:
    (folder / f"{name}.c").write_text(source)
    subprocess.run(["mpicc", "-g", "-w", f"{name}.c", "-o", name], cwd=folder, check=True)


def time_launch(folder: Path, repeats: int) -> None:
    compile_program(folder, "empty", EMPTY)
    contenders = {
        "mpirun valgrind, stock": ["mpirun", "-n", "2", *TRANSPORT, "valgrind", "./empty"],
        "vgsafe run": ["vgsafe", "run", "-n", "2", *TRANSPORT, "./empty"],
    }
    for _ in range(repeats):
        for who, command in contenders.items():
            sample.sample("empty job under Memcheck", "2 ranks", who, seconds(command, folder), "s")


def memcheck_output(folder: Path) -> str:
    """1 MB of real XML: overflows and leaks in many functions, a few calls deep."""
    count = 400
    source = "#include <stdlib.h>\n"
    for n in range(count):
        source += f"void fill_{n}(void) {{ int* p = malloc({4 * n + 4}); p[{n + 1}] = 0; }}\n"
        source += f"void solve_{n}(void) {{ fill_{n}(); }}\nvoid step_{n}(void) {{ solve_{n}(); }}\n"
    source += "int main(void) {\n" + "".join(f"step_{n}();\n" for n in range(count)) + "}\n"
    compile_program(folder, "faulty", source)
    seconds(["valgrind", "--xml=yes", "--xml-file=faulty.out", "./faulty"], folder)
    text = (folder / "faulty.out").read_text()
    end = text.index("</error>", MEGABYTE) + len("</error>")
    return text[:end] + text[text.rindex("<errorcounts>") :]


def write_ranks(folder: Path, text: str, ranks: int, same_addresses: bool) -> list[Path]:
    """Under Valgrind, code is at the same addresses in every rank unless the nodes differ."""
    folder.mkdir()
    files = [folder / f"rank{rank}.xml" for rank in range(ranks)]
    for rank, file in enumerate(files):
        file.write_text(text if same_addresses else text.replace("<ip>0x", f"<ip>0x{rank}"))
    return files


def time_merge(folder: Path, repeats: int) -> None:
    text = memcheck_output(folder)
    jobs = {
        "100 ranks of 1 MB": write_ranks(folder / "small", text, 100, True),
        "100 ranks of 1 MB, no address alike": write_ranks(folder / "unlike", text, 100, False),
        "1,000 ranks of 1 MB": write_ranks(folder / "large", text, 1000, True),
    }
    os.sync()
    peak = folder / "peak"
    for _ in range(repeats):
        for case, files in jobs.items():
            contenders: dict[str, tuple[Command, int]] = {
                "vgsafe report": (
                    ["time", "--quiet", "-f%M", f"-o{peak}", "vgsafe", "report", files[0].parent],
                    1,
                ),
                "cat (reads only)": (["cat", *files], 0),
            }
            if len(files) <= 100:
                contenders["xmllint (parses only)"] = (["xmllint", "--noout", *files], 0)
            for who, (command, status) in contenders.items():
                sample.sample("merge", case, who, seconds(command, folder, status), "s")
            megabytes = int(peak.read_text()) * 1024 / MEGABYTE
            sample.sample("merge, peak memory", case, "vgsafe report", megabytes, "MB")


def main() -> None:
    repeats = sample.repeats()
    with tempfile.TemporaryDirectory(dir=sample.BUILD) as name:
        time_merge(Path(name), repeats)
        time_launch(Path(name), repeats)


if __name__ == "__main__":
    main()
