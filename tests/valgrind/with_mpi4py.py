"""Usage: with_mpi4py.py [bug]"""

import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = world.rank ^ 1
assert world.allreduce(world.rank) == 1
assert world.sendrecv({"from": world.rank}, peer, source=peer) == {"from": peer}
sent, received = array("i", range(50000)), array("i", bytes(200000))
requests = [world.Irecv(received, peer), world.Isend(sent, peer)]
if "bug" in sys.argv:
    sent[0] = 7
MPI.Request.Waitall(requests)
assert received[1:] == sent[1:]
sys.stdout.write("finished\n")
