/* Passes many messages within a shared mapping, and prints by how many KiB the process grew. */
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { SIZE = 9000, MESSAGES = 300000 };

int main(int argc, char** argv) {
  struct rusage before, after;
  MPI_Init(&argc, &argv);
  char* from = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  getrusage(RUSAGE_SELF, &before);
  for (int count = 0; count < MESSAGES; count++) {
    MPI_Sendrecv(from, SIZE, MPI_BYTE, 0, 0, from + (1 << 19), SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
  getrusage(RUSAGE_SELF, &after);
  printf("%ld\n", after.ru_maxrss - before.ru_maxrss);
  return MPI_Finalize();
}
