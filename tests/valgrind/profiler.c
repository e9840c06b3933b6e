// A PMPI profiler that counts calls.
#include <mpi.h>
#include <stdio.h>

static int receives, waits, controls;

int MPI_Irecv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  ++receives;
  return PMPI_Irecv(buffer, count, type, source, tag, comm, request);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  ++waits;
  return PMPI_Wait(request, status);
}

int MPI_Pcontrol(const int level, ...) {
  ++controls;
  return PMPI_Pcontrol(level);
}

int MPI_Finalize(void) {
  printf("profiled %d %d %d\n", receives, waits, controls);
  return PMPI_Finalize();
}
