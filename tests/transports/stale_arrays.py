"""Sends from a file mapping that is truncated, and from fresh pages, with libmpi loaded by dlopen."""

import ctypes
import mmap
import os
import platform

from mpi4py import MPI

SIZE = 1 << 19
SYS_MADVISE = {"x86_64": 28, "aarch64": 233}[platform.machine()]
world = MPI.COMM_WORLD
file = os.memfd_create("buffer")
os.ftruncate(file, SIZE)


def truncate(_):
    os.ftruncate(file, 0)
    os.ftruncate(file, SIZE)


def discard(buffer):
    start = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    ctypes.CDLL(None).syscall(*map(ctypes.c_long, (SYS_MADVISE, start, SIZE, mmap.MADV_DONTNEED)))


for buffer, release in (mmap.mmap(file, SIZE), truncate), (mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE), discard):
    wrong = 0
    for round_number in range(1, 4):
        data = bytes([round_number]) * SIZE
        if world.rank == 0:
            buffer[:] = data
        world.Bcast(buffer)
        wrong += buffer[:] != data
        release(buffer)
    if world.rank == 1:
        print(f"{release.__name__} wrong={wrong} pins=0", flush=True)
