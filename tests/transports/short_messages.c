/* Two ranks pass short messages within a shared mapping, by each kind of call and datatype, and
 * check the bytes and the counts. */
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

#include "../plugin/check.h"

#define WORLD MPI_COMM_WORLD

enum { ROOM = 1 << 16, SHIFT = 40 };
enum Call { BLOCKING, IMMEDIATE, PERSISTENT, MATCHED, CALLS };

static void send(enum Call call, void* buffer, int count, MPI_Datatype type) {
  MPI_Request request;
  if (call == PERSISTENT) {
    MPI_Send_init(buffer, count, type, 1, 0, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
  } else if (call == IMMEDIATE) {
    MPI_Issend(buffer, count, type, 1, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(buffer, count, type, 1, 0, WORLD);
  }
}

static MPI_Status receive(enum Call call, void* buffer, int count, MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request;
  MPI_Message message;
  if (call == PERSISTENT) {
    MPI_Recv_init(buffer, count, type, 0, 0, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, &status);
    MPI_Request_free(&request);
  } else if (call == IMMEDIATE) {
    MPI_Irecv(buffer, count, type, 0, 0, WORLD, &request);
    MPI_Wait(&request, &status);
  } else if (call == MATCHED) {
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(buffer, count, type, &message, &status);
  } else {
    status.MPI_ERROR = MPI_Recv(buffer, count, type, 0, 0, WORLD, &status);
  }
  return status;
}

/* The elements of `type` are of 8 bytes, and begin `shift` bytes into the buffer. */
static void pass(int rank, unsigned char* memory, MPI_Datatype type, int shift) {
  for (int step = 0; step < 8 * CALLS; step++) {
    const int count = 10 + step * 32;
    for (int at = 0; at < ROOM; at++) memory[at] = rank == 0 ? 1 + (at + step) % 251 : 0;
    if (rank == 0) {
      send(step % CALLS, memory, count, type);
      continue;
    }
    const MPI_Status status = receive(step % CALLS, memory, count + 3, type);
    int received;
    MPI_Get_count(&status, type, &received);
    CHECK(received == count);
    for (int at = 0; at < ROOM; at++) {
      CHECK(memory[at] == (at >= shift && at < shift + 8 * count ? 1 + (at + step) % 251 : 0));
    }
  }
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  unsigned char* memory =
      mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pass(rank, memory, MPI_DOUBLE, 0);

  MPI_Datatype shifted;
  MPI_Type_create_hindexed(1, (int[]){2}, (MPI_Aint[]){SHIFT}, MPI_INT, &shifted);
  MPI_Type_commit(&shifted);
  pass(rank, memory, shifted, SHIFT);
  MPI_Type_free(&shifted);

  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  memset(memory, rank == 0, ROOM);
  if (rank == 0) send(BLOCKING, memory, 2000, MPI_BYTE);
  if (rank == 1) {
    CHECK(receive(BLOCKING, memory, 1000, MPI_BYTE).MPI_ERROR == MPI_ERR_TRUNCATE);
    CHECK(memory[1000] == 0);
  }
  return MPI_Finalize();
}
