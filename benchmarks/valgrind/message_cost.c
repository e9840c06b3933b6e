// Prints "case<TAB>nanoseconds" for messages that one rank sends to itself. That leaves out the
// waiting for a peer, which would drown what the checks cost.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LARGEST = 1000000, MOST_PENDING = 10000, OFFSET = 24 };

static char *out, *in;
static int bytes;
static MPI_Request requests[2 * MOST_PENDING];

static void blocking(void) {
  if (bytes < 1000) {
    MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(in, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Sendrecv(out, bytes, MPI_BYTE, 0, 0, in, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

static void non_blocking(void) {
  MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static int pending;

static void many(void) {
  for (int i = 0; i < pending; ++i) {
    MPI_Irecv(in + 64 * i, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = 0; i < pending; ++i) {
    MPI_Isend(out + 8 * i, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[pending + i]);
  }
  for (int i = 0; i < 2 * pending; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

// The best of some batches, after one that Valgrind spends on translating.
static double cost(void (*work)(void), int batches, int rounds) {
  work();
  double best = 1e300;
  for (int batch = 0; batch < batches; ++batch) {
    const double start = now();
    for (int round = 0; round < rounds; ++round) work();
    const double each = (now() - start) / rounds;
    if (each < best) best = each;
  }
  return best;
}

// With an argument, also with many pending requests.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  char* blocks[2] = {calloc(1, LARGEST + OFFSET), calloc(1, LARGEST + OFFSET)};
  out = blocks[0] + OFFSET;
  in = blocks[1] + OFFSET;
  const int sizes[] = {8, 700, 30000, LARGEST};
  for (int size = 0; size < 4; ++size) {
    bytes = sizes[size];
    const int rounds = 1 + 500000 / (bytes + 1000);
    printf("blocking, %d B\t%f\n", bytes, cost(blocking, 15, rounds));
    printf("non-blocking, %d B\t%f\n", bytes, cost(non_blocking, 15, rounds));
  }
  for (pending = 10; argc > 1 && pending <= MOST_PENDING; pending *= 10) {
    printf("%d pending\t%f\n", pending, cost(many, 3, MOST_PENDING / pending) / pending);
  }
  free(blocks[0]);
  free(blocks[1]);
  MPI_Finalize();
  return 0;
}
