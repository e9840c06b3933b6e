/* stale_mpi with all its routes, then stale_calls with the arguments. They share one MPI_Init,
 * which is most of a run under Valgrind in the guest. */
#define _GNU_SOURCE
#include <mpi.h>

#define MPI_Init(...)
#define MPI_Init_thread(argc, argv, level, provided) (void)(provided)
#define MPI_Finalize() PMPI_Barrier(MPI_COMM_WORLD)
#define main stale_mpi
#include "../rdma/stale_mpi.c" /* NOLINT(bugprone-suspicious-include) */
#undef main
#define main stale_calls
#include "stale_calls.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

int main(int argc, char** argv) {
  PMPI_Init(&argc, &argv);
  const int wrong = stale_mpi(4, (char*[]){argv[0], "munmap", "raw", "malloc"});
  return stale_calls(argc, argv) | PMPI_Finalize() | wrong;
}
