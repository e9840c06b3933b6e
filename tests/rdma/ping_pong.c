/* Exchanges one malloc block and one MPI_Alloc_mem block again and again. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { HEAP_SIZE = 3 << 20, POOL_SIZE = 5 << 20, ROUNDS = 5 };

static int exchange(char* buffer, int size, int rank, char value) {
  memset(buffer, rank == value % 2 ? value : 0, size);
  if (rank == value % 2) return MPI_Send(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return buffer[0] != value || memcmp(buffer, buffer + 1, size - 1) != 0;
}

int main(int argc, char** argv) {
  int rank = 0;
  int wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char* heap = malloc(HEAP_SIZE);
  for (int round = 1; round <= ROUNDS; ++round) {
    char* pool = NULL;
    MPI_Alloc_mem(POOL_SIZE, MPI_INFO_NULL, &pool);
    wrong |=
        exchange(heap, HEAP_SIZE, rank, 1) | exchange(pool, POOL_SIZE, rank, (char)(2 * round));
    MPI_Free_mem(pool);
  }
  free(heap);
  MPI_Finalize();
  return wrong;
}
