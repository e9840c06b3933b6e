"""`vgsafe run`, with mpirun and Valgrind."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess

import harness
import pytest

from cli.support import (
    AWKWARD, CLEAN, FAILED, PROBLEMS, VGSAFE, job, line_of, mesh_place, moved_install, refusal,
    report, script, vgsafe,
)

NATIVE = ["--tool", "none"]
full = pytest.mark.full


@pytest.fixture
def run(tmp_path):
    """Returns the finished command, with the report that it saved as `.report`."""

    def launch(*arguments, ranks=2, **options):
        result = vgsafe("run", "-n", ranks, *arguments, cwd=tmp_path, **options)
        saved = max(tmp_path.glob("**/report.json"))
        result.report = json.loads(saved.read_text())
        return result

    return launch


def places(result):
    return [(p["kind"], p["line"], p["ranks"]) for p in result.report["problems"]]


def failures(result):
    return {failure["ranks"]: failure for failure in result.report["failures"]}


def test_one_bug_on_eight_ranks_is_one_entry_on_one_screen(run):
    result = run(job(), "overflow", ranks=8, status=PROBLEMS)
    assert places(result) == [("InvalidWrite", line_of("overflow"), "0-7")]
    assert len(result.stderr.splitlines()) <= 12
    assert "cells[i] = rank" in result.stderr and f"job.c:{line_of('block')}" in result.stderr


def test_a_correct_program_is_one_line_with_nothing_set_up(run):
    bare = {"OMPI_MCA_mca_base_component_path": None, "PMIX_MCA_mca_base_component_path": None,
            "PATH": "/usr/bin:/bin"}
    result = run(job(), env=bare)
    assert result.stdout + result.stderr == (
        "vgsafe: no problems on 2 ranks (memcheck, vgsafe-results/run-1)\n"
    )


def test_awkward_paths_chosen_ranks_and_options_for_valgrind(run, tmp_path):
    program = shutil.copy(job(), tmp_path / AWKWARD)
    (tmp_path / "known.supp").write_text("{\nx\nMemcheck:Addr4\nfun:fill\n}\n")
    result = run("--ranks", "1", "-o", AWKWARD + ".out", "--suppressions=known.supp", program,
                 "overflow", "leak", ranks=3, status=PROBLEMS)
    assert places(result) == [("Leak_DefinitelyLost", line_of("leak"), "1")]
    assert f"1 problem on 1 of 3 ranks (memcheck, {AWKWARD}.out/run-1)" in result.stderr
    assert not list(tmp_path.glob("*.out/run-1/rank-[02]/*.xml"))


def test_options_for_mpirun_and_the_programs_own_arguments(run, tmp_path):
    show = script(tmp_path / "show", 'printf "[%s]" "$A" "$B" "$OMPI_MCA_btl" "$OMPI_MCA_memory" "$@"')
    result = run(*NATIVE, "-x", "A=1 2", "--mca", "btl", "self", "--mpirun", "-x 'B=3 4'", show,
                 "--help", "--tool=x", "", AWKWARD, ranks=1)
    assert result.stdout == f"[1 2][3 4][self][vgsafe][--help][--tool=x][][{AWKWARD}]"


def test_a_native_run_uses_vgsafe_and_a_second_run_keeps_the_first(run, tmp_path):
    assert set(harness.stats(run(*NATIVE, *harness.STATS, job()).stderr)) == {0, 1}
    run(*NATIVE, job(), "fail", ranks=1, status=FAILED)
    assert "run-2, latest of 2 runs" in vgsafe("report", cwd=tmp_path, status=FAILED).stdout
    assert report(tmp_path / "vgsafe-results/run-1")["summary"] == "2 ranks finished"


@pytest.mark.parametrize("tool", ["none", pytest.param("memcheck", marks=full)])
def test_the_heap_is_preloaded_on_request(run, tool):
    if not (harness.PREFIX / "lib/libvgsafe-malloc.so").exists():
        pytest.skip("built without jemalloc")
    checks = tool == "memcheck"
    result = run("--tool", tool, "--heap", job(), "heap", "overflow" if checks else "", ranks=1,
                 status=PROBLEMS if checks else CLEAN)
    assert result.stdout == "heap loaded\n"
    assert places(result) == [("InvalidWrite", line_of("overflow"), "0")] * checks


def test_the_program_behind_a_script_is_checked(run, tmp_path):
    wrapper = script(tmp_path / "wrapper", f'mkdir -p scratch; "{job()}" overflow; echo done')
    result = run(wrapper, ranks=1, status=PROBLEMS)
    assert places(result) == [("InvalidWrite", line_of("overflow"), "0")]


@full
@pytest.mark.parametrize("launcher", [["env", "A=1"], ["bash", "-c", '"$@"; true', "bash"]])
def test_the_program_behind_a_launcher_is_checked(run, launcher):
    result = run(*launcher, job(), "overflow", ranks=1, status=PROBLEMS)
    assert places(result) == [("InvalidWrite", line_of("overflow"), "0")]


@full
def test_a_script_does_not_hide_that_its_program_was_killed(run, tmp_path):
    wrapper = script(tmp_path / "wrapper", "sh -c 'kill -SEGV $$'; exit 0")
    assert "Segmentation fault" in failures(run(wrapper, ranks=1, status=FAILED))["0"]["message"]


def test_mpi_errors_go_by_their_names_at_the_users_line(run):
    result = run(harness.program("cli/misuse.c"), ranks=1, status=PROBLEMS)
    kinds = ["alloc-mismatch", "comm-leak", "recv-access", "send-modified"]
    found = sorted((p["kind"], p["source"].split("// ")[-1]) for p in result.report["problems"])
    assert found == list(zip(kinds, kinds))
    assert "vgsafe[" not in result.stderr


def test_a_forked_childs_errors_count_and_its_exec_is_no_failure(run):
    result = run(job(), "fork", ranks=1, status=PROBLEMS)
    assert places(result) == [("InvalidWrite", line_of("overflow"), "0")]
    assert "rank 0 started other programs" in result.stderr


def test_spawned_ranks_are_checked_and_kept_apart(run):
    (problem,) = run(job(), "spawn", ranks=1, status=PROBLEMS).report["problems"]
    assert (problem["ranks"], problem["spawned"]) == ("", {"1": "0"})


def mpirun_takes_several_programs():
    """That of Debian's Open MPI 5.0.7 crashes on them."""
    return harness.run("mpirun -n 1 true : -n 1 true".split(), check=False).returncode == 0


def test_several_programs_make_one_job(run):
    if not mpirun_takes_several_programs():
        pytest.skip("plain mpirun fails on `a : b`")
    result = run(*NATIVE, job(), ":", "-n", 2, job(), ranks=1)
    assert result.report["ranks"] == "0-2"


def test_ranks_on_another_node_get_all_they_need(run, tmp_path):
    """The remote shell is a script that runs the command here, in an empty environment."""
    shell = script(tmp_path / "remote", 'shift; cd /; exec env -i PATH=/usr/bin:/bin HOME=/ sh -c "$*"')
    show = script(tmp_path / "show", 'echo "$OMPI_MCA_memory $OMPI_MCA_mca_base_component_path"')
    node = ["--host", "127.0.0.2:2"]
    # Only the agent reaches the second program.
    second = [":", "-n", 1, *node, show] if mpirun_takes_several_programs() else []
    result = run(*NATIVE, "-o", AWKWARD, *node, show, *second, ranks=1 if second else 2,
                 env={"OMPI_MCA_plm_rsh_agent": shell, "PRTE_MCA_plm_ssh_agent": shell})
    assert result.report["ranks"] == "0-1"
    assert result.stdout.count(f"vgsafe {harness.PREFIX}/lib/") == 2


def test_massif_shows_who_holds_each_ranks_peak(run, tmp_path):
    result = run("--tool", "massif", job(), "grow")
    mesh = mesh_place()
    assert [heap["holders"][0] for heap in result.report["heaps"]] == [
        {"place": mesh, "bytes": 16 << 20}, {"place": mesh, "bytes": 32 << 20},
    ]
    assert "Who holds the peak on rank 1" in result.stderr
    assert (tmp_path / "vgsafe-results/run-1/report.html").read_text().count("<polyline") == 2


@full
@pytest.mark.parametrize("tool", ["helgrind", "drd"])
def test_a_race_is_one_problem(run, tool):
    result = run("--tool", tool, job(), "race", status=PROBLEMS)
    assert [place[1:] for place in places(result)] == [(line_of("race"), "0-1")]


@full
@pytest.mark.parametrize("tool", ["callgrind", "dhat"])
def test_profilers_leave_a_file_for_each_rank(run, tmp_path, tool):
    profiles = run("--tool", tool, job()).report["profiles"]
    assert [profile["ranks"] for profile in profiles] == ["0", "1"]
    assert all("main" in (tmp_path / profile["file"]).read_text() for profile in profiles)


def test_a_crash_names_its_rank_and_line(run):
    result = run(job(), "crash", status=FAILED)
    assert places(result)[0] == ("InvalidWrite", line_of("crash"), "1")
    assert result.report["failures"][0]["ranks"] == "1"
    assert f"rank 1: killed by signal 11 (Segmentation fault) at main (job.c:{line_of('crash')})" in result.stderr


def test_a_killed_rank_still_reports_what_it_had_found(run):
    result = run("--ranks", 1, job(), "overflow", "kill", status=FAILED)
    assert places(result) == [("InvalidWrite", line_of("overflow"), "1")]
    assert re.search(r"ranks? (0-)?1: killed.*cut off", result.stderr)


def test_an_abort_is_the_programs_failure(run):
    result = run(*NATIVE, job(), "abort", status=FAILED)
    assert re.search("(rank 1:|mpirun) exited with status 7", result.stderr)


def read_until(descriptor, wanted):
    text = b""
    while not re.search(wanted, text, re.S):
        assert select.select([descriptor], [], [], 120)[0], text
        more = os.read(descriptor, 4096)
        assert more, text
        text += more
    return text.decode()


def assert_no_process_remains(folder):
    for record in folder.glob("**/rank.json"):
        pid = json.loads(record.read_text())["pid"]
        assert pid == 0 or not os.path.exists(f"/proc/{pid}/cwd")


def test_a_terminal_shows_progress_and_ctrl_c_still_reports(tmp_path):
    command = [str(word) for word in (VGSAFE, "run", "-n", 2, job(), "overflow", "hang")]
    environment = harness.environment() | {"TERM": "xterm", "NO_COLOR": ""}
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        os.execve(VGSAFE, command, environment)
    try:
        before = read_until(terminal, rb"waiting.*waiting.*2 ranks running, 0 finished")
        os.write(terminal, b"\x03")
        after = read_until(terminal, rb"failed or is incomplete.*\n")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    finally:
        os.close(terminal)
    assert "finishedwaiting" not in before
    assert "\033[1;31mInvalid write" in after and "interrupted by signal 2" in after
    assert_no_process_remains(tmp_path)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_from_a_script_stops_the_job_once(tmp_path, send):
    with subprocess.Popen(
        [VGSAFE, "run", "-n", "2", *NATIVE, job(), "hang"], cwd=tmp_path, env=harness.environment(),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            read_until(process.stdout.fileno(), rb"waiting.*waiting")
            send(process.pid, signal.SIGTERM)
            errors = process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGTERM
    assert "interrupted by signal 15" in errors and "ranks 0-1: stopped by signal 15" in errors
    assert_no_process_remains(tmp_path)


@pytest.mark.parametrize("arguments, cause", [
    (["./absent"], "cannot run ./absent: No such file"),
    (["absent"], "not in PATH or the current folder"),
    (["/etc/passwd"], "not executable"),
    (["/tmp"], "a folder"),
    ([], "no program"),
    (["-n", "0", "true"], "-n takes a number"),
    (["-n", "4x", "true"], "-n takes a number"),
    (["-n"], "-n needs a value"),
    (["--json", "--heap", "true"], "--json needs a value"),
    (["--mca", "btl"], "--mca needs 2 values"),
    (["--tool", "memchek", "true"], "no tool 'memchek'"),
    (["--ranks", "3-1", "true"], "--ranks takes a list"),
    (["-n", "2", "--ranks", "0,2", "true"], "last rank is 1"),
    (["--quick", "true"], "unknown option --quick"),
    (["--track-origin=yes", "true"], "Unknown option: --track-origin=yes"),
    (["--suppressions=absent", "true"], "absent"),
    (["--xml-file=x", "true"], "sets Valgrind's --xml-file itself"),
    ([*NATIVE, "--leak-check=no", "true"], "the tool is none"),
    (["mpirun", "true"], "leave out mpirun"),
    (["-o", "/etc/passwd/x", "true"], "cannot make the folder"),
    (["--html", "absent/page.html", "true"], "cannot write absent/page.html"),
], ids=str)
def test_wrong_use_gets_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    assert cause in refusal("run", *arguments, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_option_that_mpirun_refuses_is_wrong_use(tmp_path):
    result = vgsafe("run", "--mpirun=--no-such-option", "true", cwd=tmp_path, status=2)
    assert "no rank started" in result.stderr.splitlines()[-1]


def test_missing_parts_are_named(tmp_path):
    assert "install the package valgrind" in refusal("run", job(), env={"PATH": tmp_path})
    command = moved_install(tmp_path / "prefix")
    (tmp_path / "prefix/lib/libvgsafe-malloc.so").unlink(missing_ok=True)
    assert "libjemalloc-dev" in refusal("run", "--heap", job(), command=command)
    next(tmp_path.glob("**/mca_memory_vgsafe.so")).unlink()
    assert "mca_memory_vgsafe.so is missing" in refusal("run", job(), command=command)
