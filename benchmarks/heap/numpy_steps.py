"""An mpi4py program whose NumPy temporaries come in many sizes. Prints a digest."""

import hashlib

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
digest = hashlib.sha256()
for step in range(24):
    rows = 40 + 67 * (step * 7 % 24)
    field = np.arange(rows * 3000.0).reshape(rows, -1) + world.rank
    smooth = (field[:-2] + field[2:]) * 0.25 + field[1:-1] * 0.5
    theirs = np.zeros(smooth.shape)
    world.Sendrecv(smooth, (world.rank + 1) % world.size, recvbuf=theirs)
    sums = [float(row[::100].sum()) for row in theirs]
    digest.update(repr(world.allgather(sums)).encode())
if world.rank == 0:
    print(f"digest={digest.hexdigest()}")
