"""`vgsafe exec`, behind a launcher and alone."""

import shutil

import harness

from cli.support import FAILED, PROBLEMS, VGSAFE, job, line_of, refusal, report, vgsafe

NATIVE = ["exec", "--tool", "none"]


def runs(folder):
    return sorted((folder / "vgsafe-results").iterdir())


def step(rank, size, number=0):
    """What srun gives a task."""
    return {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": number, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": size}


def test_behind_mpirun_two_jobs_stay_apart(tmp_path):
    first = harness.mpirun(VGSAFE, "exec", "--ranks", 1, job(), "overflow", vgsafe=False, cwd=tmp_path,
                           env={"OMPI_MCA_mca_base_component_path": None})
    (folder,) = runs(tmp_path)
    assert first.stderr == f"vgsafe: when the job ends, run: vgsafe report vgsafe-results/{folder.name}\n"
    harness.mpirun(VGSAFE, *NATIVE, job(), ranks=3, vgsafe=False, cwd=tmp_path)
    assert report(cwd=tmp_path)["summary"] == "3 ranks finished"
    (problem,) = report(folder, status=PROBLEMS)["problems"]
    assert (problem["line"], problem["ranks"]) == (line_of("overflow"), "1")


def test_spawned_jobs_join_their_parents_folder(tmp_path):
    agent = f"{VGSAFE} exec --tool none"
    harness.mpirun(job(), "spawn", cwd=tmp_path,
                   env={"OMPI_MCA_orte_fork_agent": agent, "PRTE_MCA_odls_base_exec_agent": agent})
    assert len(runs(tmp_path)) == 1
    found = report(cwd=tmp_path)
    assert (found["ranks"], found["spawned"]) == ("0-1", {"1": "0"})


def test_many_ranks_at_once_under_a_repeated_name_neither_mix_nor_overwrite(tmp_path):
    for status in (4, 0):
        tasks = f"for r in $(seq 0 39); do SLURM_PROCID=$r \"$@\" sh -c 'exit {status}' & done; wait"
        harness.run(["sh", "-c", tasks, "sh", VGSAFE, *NATIVE], env=step(0, 40), cwd=tmp_path)
    first, second = runs(tmp_path)
    (failure,) = report(first, status=FAILED)["failures"]
    assert (failure["ranks"], failure["message"]) == ("0-39", "exited with status 4")
    assert report(second)["summary"] == report(cwd=tmp_path)["summary"] == "40 ranks finished"


def test_a_rank_exits_as_its_program_does(tmp_path):
    vgsafe(*NATIVE, "sh", "-c", "exit 9", env=step(0, 2), cwd=tmp_path, status=9)
    assert report(runs(tmp_path)[0] / "rank-0", status=FAILED)["failures"][0]["ranks"] == "0"
    vgsafe(*NATIVE, "sh", "-c", "kill -USR1 $$", env=step(1, 2), cwd=tmp_path, status=-10)


def test_a_signal_for_the_rank_reaches_the_program(tmp_path):
    waits = "trap 'exit 6' USR1; kill -USR1 $PPID; for i in $(seq 300); do sleep 0.1; done"
    vgsafe(*NATIVE, "sh", "-c", waits, env=step(0, 1), cwd=tmp_path, status=6)


def test_ranks_that_left_nothing_or_a_bad_record_are_named(tmp_path):
    for rank in range(4):
        vgsafe(*NATIVE, "true", env=step(rank, 6), cwd=tmp_path)
    (folder,) = runs(tmp_path)
    shutil.rmtree(folder / "rank-1")
    (folder / "rank-2/rank.json").write_text('{"format": "vgs')
    found = report(cwd=tmp_path, status=FAILED)
    assert [(f["ranks"], f["message"][:10]) for f in found["failures"]] == [
        ("2", "missing or"), ("1,4-5", "no results"),
    ]
    assert found["ranks"] == "0-5"


def test_alone_it_reports_at_once(tmp_path):
    result = vgsafe("exec", job(), "overflow", cwd=tmp_path, env={"SLURM_PROCID": 0}, status=PROBLEMS)
    assert result.stderr.endswith("vgsafe: 1 problem on 1 rank (memcheck, vgsafe-results/run-1)\n")


def test_run_behind_mpirun_is_refused():
    assert "use `vgsafe exec`" in refusal("run", "true", env={"OMPI_COMM_WORLD_RANK": 0})
