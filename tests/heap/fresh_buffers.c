/* Usage: mpirun -n 2 fresh_buffers ROUNDS
 * Each round, both ranks allocate a buffer, pass it and free it. Then they allocate after
 * MPI_Finalize. Exit status 1 means that wrong data arrived. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 4 << 20 };

int main(int argc, char** argv) {
  int rank, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 1; round <= atoi(argv[1]); round++) {
    char* buffer = round % 2 ? malloc(SIZE) : calloc(SIZE, 1);
    if (rank == 0) {
      MPI_Send(memset(buffer, round, SIZE), SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      wrong |= buffer[0] != round || memcmp(buffer, buffer + 1, SIZE - 1) != 0;
    }
    free(buffer);
  }
  void* volatile kept = malloc(SIZE);
  MPI_Finalize();
  free(realloc(memset(kept, 1, SIZE), 2 * SIZE));
  return wrong;
}
