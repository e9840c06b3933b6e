"""Real libibverbs, in an emulated guest."""

import functools
import os
import re
import shlex
import subprocess

from harness import SCRATCH, SOURCE, environment, run

TOOLS = SOURCE / "tests" / "rdma"
CACHE = SCRATCH / "cache"

BTL_OFI = "--mca pml ob1 --mca btl self,ofi --mca btl_ofi_mode 2 --mca btl_ofi_provider_include verbs".split()
MTL_OFI = """--mca pml cm --mca mtl ofi --mca btl self --mca mtl_ofi_provider_include verbs;ofi_rxm
    -x FI_UNIVERSE_SIZE=4""".split()
PML_UCX = """--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any
    -x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_NET_DEVICES=rxe0:1 -x UCX_UD_VERBS_ETH_DGID_CHECK=n""".split()
# Stock 5.0.7 misplaces the fragments of a strided receive that come after its pipeline's depth.
BTL_UCT = """--mca pml ob1 --mca btl self,uct --mca btl_uct_memory_domains rxe0
    --mca btl_uct_transports rc_verbs,ud_verbs -x UCX_UD_VERBS_ETH_DGID_CHECK=n
    --mca pml_ob1_send_pipeline_depth 100""".split()


def openmpi_source():
    source = CACHE / "openmpi-source"
    if not source.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        run([TOOLS / "fetch-openmpi-source", source])
    return source


@functools.cache
def btl_openib():
    """Options for btl openib, which exists in Open MPI 4.1 only."""
    folder = CACHE / "openib"
    if not (folder / "mca_btl_openib.so").exists():
        run([TOOLS / "build-openib", openmpi_source(), folder])
    path = f"{folder}:{environment()['OMPI_MCA_mca_base_component_path']}"
    return ["--mca", "mca_base_component_path", path] + """--mca pml ob1 --mca btl self,openib
        --mca btl_openib_cpc_include rdmacm --mca btl_openib_receive_queues P,65536,64""".split()


def in_guest(commands, folder, *, timeout=300):
    """Runs {name: command} in one boot, each with its own time limit, and with `folder` writable.

    Returns {name: CompletedProcess}. Each also has `pins`: the sizes of the registrations that the
    kernel saw while it ran, whichever process or library made them.
    """
    script = [
        "t=/sys/kernel/tracing; mount -t tracefs tracefs $t; echo 16384 >$t/buffer_size_kb",
        "echo 'p:pin ib_umem_get size=$arg3:u64' >$t/kprobe_events; echo 1 >$t/events/kprobes/pin/enable",
        # PMIx_Finalize gives its message two seconds, which emulated Valgrind may need to send it.
        "export OMPI_MCA_orte_allowed_exit_without_sync=1 PRTE_MCA_prte_allowed_exit_without_sync=1",
    ]
    for index, command in enumerate(commands.values()):
        script += [
            ": >$t/trace",
            f"timeout -k 5 {timeout} {shlex.join(map(str, command))} >{index}.out 2>{index}.err",
            f"echo $? >{index}.status; cat $t/trace >{index}.trace",
        ]
    (folder / "guest.sh").write_text("\n".join(script) + "\n")
    limit = timeout * len(commands) + 120
    run([TOOLS / "rdma-vm", "bash", "guest.sh"], cwd=folder, timeout=limit + 300,
        env={"RDMA_VM_TIMEOUT": limit, "HOME": os.environ.get("HOME", "/root")})

    results = {}
    for index, (name, command) in enumerate(commands.items()):
        status, out, err, trace = (
            (folder / f"{index}.{part}").read_text(errors="replace")
            for part in ("status", "out", "err", "trace")
        )
        results[name] = subprocess.CompletedProcess(command, int(status), out, err)
        results[name].pins = [int(size) for size in re.findall(r"size=(\d+)", trace)]
    return results
