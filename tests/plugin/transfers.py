"""Exchanges NumPy arrays, forks, and prints a digest of what arrived."""

import hashlib
import multiprocessing
import subprocess

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank
digest = hashlib.sha256()

for step in range(8):
    size = 1000 * 3 ** (step % 6)
    mine = np.random.default_rng([world.rank, step]).integers(1 << 30, size=size)
    theirs = np.frombuffer(MPI.Alloc_mem(mine.nbytes), dtype=mine.dtype) if step % 2 else np.empty_like(mine)
    world.Sendrecv(mine, peer, recvbuf=theirs, source=peer)
    assert (theirs == np.random.default_rng([peer, step]).integers(1 << 30, size=size)).all()
    total = np.empty_like(mine)
    world.Allreduce(mine, total)
    digest.update(theirs.tobytes() + total.tobytes())


def total_in_child(_):
    return int(total.sum() + theirs.sum())


assert subprocess.run(["echo", "ok"], capture_output=True, check=True).stdout == b"ok\n"
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(total_in_child, range(2)) == [total_in_child(0)] * 2
world.Sendrecv(total, peer, recvbuf=mine, source=peer)
assert (mine == total).all()

digests = world.gather(digest.hexdigest())
if world.rank == 0:
    print(*digests)
