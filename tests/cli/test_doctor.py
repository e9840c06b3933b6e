"""`vgsafe doctor`: each diagnosis, and that its remedy works."""

import re

import harness
import pytest

from cli.support import PROBLEMS, VGSAFE, moved_install, script, vgsafe

SELECTED = {"OMPI_MCA_memory": "vgsafe"}


def findings(text):
    return {topic.strip(): (mark, rest) for mark, topic, rest in
            re.findall(r"^(ok|note|warn|FAIL) +(.{11}) (.*)", text, re.M)}


def test_the_remedies_make_it_active():
    bare = {"OMPI_MCA_mca_base_component_path": None, "PMIX_MCA_mca_base_component_path": None}
    text = vgsafe("doctor", env=bare, status=PROBLEMS).stdout
    assert "NOT active" in text.splitlines()[-1]
    remedies = re.findall(r"^FAIL.*\n +-> ([^,\n]*)", text, re.M)
    assert len(remedies) == 2
    text = harness.run(["sh", "-c", "; ".join([*remedies, "vgsafe doctor"])], env=bare).stdout
    assert text.endswith("vgsafe is active here.\n")
    found = findings(text)
    assert set(found) >= {"Open MPI", "userfaultfd", "lock limit", "RDMA", "allocator", "Valgrind"}
    assert re.search(r"^ok +self-test +[\d,]+ releases, none left stale; (9\d|100)%", text, re.M)


def test_the_heap_is_recognised_also_behind_srun():
    heap = harness.PREFIX / "lib/libvgsafe-malloc.so"
    if not heap.exists():
        pytest.skip("built without jemalloc")
    text = vgsafe("doctor", env=SELECTED | {"LD_PRELOAD": heap, "SLURM_JOBID": 1}).stdout
    assert findings(text)["allocator"] == ("ok", "vgsafe's heap")


def test_a_missing_plugin_is_named(tmp_path):
    command = moved_install(tmp_path / "prefix")
    next(tmp_path.glob("**/mca_rcache_vgsafe.so")).unlink()
    text = vgsafe("doctor", command=command, env=SELECTED, status=PROBLEMS).stdout
    assert "mca_rcache_vgsafe.so is missing" in text.splitlines()[-1]


@pytest.mark.parametrize("version, cause", [
    ("mpirun (Open MPI) 3.1.6", "is Open MPI 3.1.6, but vgsafe was built for"),
    ("HYDRA build details:", "is not Open MPI's"),
])
def test_another_mpi_and_no_valgrind(tmp_path, version, cause):
    script(tmp_path / "mpirun", f"echo '{version}'")
    text = vgsafe("doctor", env=SELECTED | {"PATH": tmp_path}, status=PROBLEMS).stdout
    assert cause in text.splitlines()[-1]
    assert findings(text)["Valgrind"][0] == "warn"


def test_a_bad_parameter_is_quoted():
    text = vgsafe("doctor", *harness.VGSAFE, "--mca", "memory_vgsafe_stats", "often", status=PROBLEMS).stdout
    assert "memory_vgsafe_stats" in text and "often" in text


def test_no_watcher_a_low_limit_and_another_allocator(tmp_path):
    """A preloaded library stands in for the allocator, and denies what a container would."""
    (tmp_path / "other.c").write_text(r"""
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <stddef.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        void* __libc_malloc(size_t);
        void* malloc(size_t size) { return __libc_malloc(size); }
        __attribute__((constructor)) static void confine(void) {
          struct sock_filter rules[] = {
              BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 2, 0),
              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 1, 0),
              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
          prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, rules});
        }""")
    harness.run(["cc", "-shared", "-fPIC", "other.c", "-o", "libother.so"], cwd=tmp_path)
    text = harness.run(["sh", "-c", f"ulimit -l 2048; {VGSAFE} doctor"],
                       env=SELECTED | {"LD_PRELOAD": tmp_path / "libother.so"}).stdout
    found = findings(text)
    assert found["userfaultfd"][0] == "warn" and "seccomp" in text
    assert "none left stale; 0% of reuses" in text and "counted, not pinned" in text
    assert "libother.so" in found["allocator"][1] and "2.0 MiB" in found["lock limit"][1]
