// Correct point-to-point code, which checks that exactly the received bytes became defined.
#include <pthread.h>
#include <stddef.h>

#include "support.h"

static int* out;
static MPI_Request requests[4];

static void short_message(int count, bool blocking) {
  int* in = undefined_ints(count + 4);
  in[count + 3] = 77;
  MPI_Isend(out, count, MPI_INT, peer, 0, WORLD, &requests[0]);
  sink = out[0];
  MPI_Status status;
  if (blocking) {
    MPI_Recv(in, count + 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  } else {
    MPI_Irecv(in, count + 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Wait(&requests[1], &status);
  }
  MPI_Wait(&requests[0], NO_STATUS);
  int received = 0;
  MPI_Get_count(&status, MPI_INT, &received);
  EXPECT(received == count && status.MPI_SOURCE == peer && status.MPI_TAG == 0);
  EXPECT(holds(in, count, 0) && is_undefined(in + count, 3) && holds(in + count + 3, 1, 77));
  free(in);
}

static void strided(int count, bool blocking) {
  int* in = undefined_ints(2 * count + 2);
  MPI_Datatype type = every_other_int(count + 1);
  MPI_Isend(out, count, MPI_INT, peer, 0, WORLD, &requests[0]);
  requests[1] = MPI_REQUEST_NULL;
  if (blocking) MPI_Recv(in, 1, type, peer, 0, WORLD, NO_STATUS);
  if (!blocking) MPI_Irecv(in, 1, type, peer, 0, WORLD, &requests[1]);
  MPI_Type_free(&type);
  in[1] = 77;
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(holds(in, 1, 0) && holds(in + 1, 1, 77) && holds(in + 2 * count - 2, 1, count - 1));
  EXPECT(is_undefined(in + 3, 1) && is_undefined(in + 2 * count - 1, 3));
  free(in);
}

static void structure_at_bottom(void) {
  struct {
    char letter;
    long double number;
  } mine, theirs;
  mine.letter = 'a';
  mine.number = 2.5;
  int* far = undefined_ints(1);
  MPI_Aint places[2][3];
  void* fields[2][3] = {{&mine.letter, &mine.number, out + 5},
                        {&theirs.letter, &theirs.number, far}};
  MPI_Datatype types[2];
  for (int side = 0; side < 2; ++side) {
    for (int i = 0; i < 3; ++i) MPI_Get_address(fields[side][i], &places[side][i]);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places[side],
                           (MPI_Datatype[]){MPI_CHAR, MPI_LONG_DOUBLE, MPI_INT}, &types[side]);
    MPI_Type_commit(&types[side]);
  }
  MPI_Irecv(MPI_BOTTOM, 1, types[1], peer, 0, WORLD, &requests[0]);
  MPI_Isend(MPI_BOTTOM, 1, types[0], peer, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(theirs.letter == 'a' && theirs.number == 2.5 && holds(far, 1, 5));
  EXPECT(has_bits(&theirs.letter + 1, 3, 0xff));
  MPI_Type_free(&types[0]);
  MPI_Type_free(&types[1]);
  free(far);
}

static void subarray_and_contents(void) {
  int* grid = undefined_ints(16);
  MPI_Datatype corner, pair, inner;
  MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 2}, (int[]){1, 2}, MPI_ORDER_C, MPI_INT,
                           &corner);
  MPI_Type_commit(&corner);
  MPI_Sendrecv(out, 4, MPI_INT, peer, 0, grid, 1, corner, peer, 0, WORLD, NO_STATUS);
  EXPECT(is_undefined(grid, 6) && holds(grid + 6, 2, 0) && is_undefined(grid + 8, 2));
  EXPECT(holds(grid + 10, 2, 2) && is_undefined(grid + 12, 4));
  MPI_Type_contiguous(2, corner, &pair);
  int count = 0;
  MPI_Type_get_contents(pair, 1, 0, 1, &count, NULL, &inner);
  MPI_Type_free(&inner);
  MPI_Type_free(&pair);
  MPI_Type_free(&corner);
  free(grid);
}

static void no_peer(void) {
  int unset;
  MPI_Send(&unset, 1000, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Irecv(&unset, 1000, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Irecv(&unset, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
  MPI_Isend(NULL, 0, MPI_INT, peer, 0, WORLD, &requests[2]);
  MPI_Irecv(NULL, 0, MPI_INT, peer, 0, WORLD, &requests[3]);
  for (int left = 4, done = 0, indices[4]; left > 0; left -= done) {
    MPI_Waitsome(4, requests, &done, indices, MPI_STATUSES_IGNORE);
  }
  EXPECT(is_undefined(&unset, 1));
}

static void matched_probes(void) {
  int in[3];
  MPI_Message message;
  MPI_Send(out, 1, MPI_INT, peer, 0, WORLD);
  MPI_Send(out + 1, 1, MPI_INT, peer, 0, WORLD);
  MPI_Mprobe(peer, 0, WORLD, &message, NO_STATUS);
  MPI_Mrecv(in, 3, MPI_INT, &message, NO_STATUS);
  for (int found = 0; !found;) MPI_Improbe(peer, 0, WORLD, &found, &message, NO_STATUS);
  MPI_Imrecv(in + 1, 2, MPI_INT, &message, &requests[0]);
  for (int done = 0, index = 0; !done;) MPI_Testany(1, requests, &index, &done, NO_STATUS);
  EXPECT(holds(in, 2, 0) && is_undefined(in + 2, 1));
}

static void cancelled_and_freed(void) {
  int in[2];
  MPI_Irecv(in, 2, MPI_INT, peer, 99, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], NO_STATUS);
  EXPECT(is_undefined(in, 2));

  // Each freed request ends before its other side does, and the empty messages then tell of that.
  int value = 5, echo = 0;
  MPI_Irecv(in, 2, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Request_free(&requests[0]);
  MPI_Ssend(&value, 1, MPI_INT, peer, 0, WORLD);
  MPI_Isend(&value, 1, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Request_free(&requests[0]);
  MPI_Recv(&echo, 1, MPI_INT, peer, 0, WORLD, NO_STATUS);
  for (int round = 0; round < 2; ++round) {
    MPI_Sendrecv(NULL, 0, MPI_INT, peer, 0, NULL, 0, MPI_INT, peer, 0, WORLD, NO_STATUS);
  }
  value = 6;
  EXPECT(holds(in, 1, 5) && is_undefined(in + 1, 1) && echo == 5);
}

static void peek_then_use(void) {
  int in;
  MPI_Irecv(&in, 1, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Send(out + 3, 1, MPI_INT, peer, 0, WORLD);
  for (int done = 0; !done;) MPI_Request_get_status(requests[0], &done, NO_STATUS);
  EXPECT(in == 3);
  in = 9;
  MPI_Wait(&requests[0], NO_STATUS);
  EXPECT(in == 9);
}

static void persistent_and_buffered(void) {
  static char space[4096];
  MPI_Buffer_attach(space, sizeof space);
  int value, in[2];
  MPI_Recv_init(in, 2, MPI_INT, peer, 0, WORLD, &requests[0]);
  // Without vgsafe too, pml cm repeats the first value of a persistent buffered send.
  const char* pml = getenv("OMPI_MCA_pml");
  const bool repeats = pml != NULL && strcmp(pml, "cm") == 0;
  (repeats ? MPI_Send_init : MPI_Bsend_init)(&value, 1, MPI_INT, peer, 0, WORLD, &requests[1]);
  for (value = 0; value < 3; ++value) {
    MPI_Startall(2, requests);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    EXPECT(holds(in, 1, value) && is_undefined(in + 1, 1));
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  void* detached = NULL;
  MPI_Buffer_detach(&detached, &value);
}

static void replace(void) {
  int* both = counted_ints(LARGE, rank);
  MPI_Sendrecv_replace(both, LARGE, MPI_INT, peer, 0, peer, 0, WORLD, NO_STATUS);
  EXPECT(holds(both, LARGE, peer));
  free(both);
}

static void error_returns(void) {
  int unset[2];
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  EXPECT(MPI_Send(unset, 1, MPI_INT, size, 0, WORLD) == MPI_ERR_RANK);
  EXPECT(MPI_Send(unset, 1, MPI_INT, peer, -5, WORLD) == MPI_ERR_TAG);
  EXPECT(MPI_Send(unset, -1, MPI_INT, peer, 0, WORLD) == MPI_ERR_COUNT);
  EXPECT(MPI_Send(NULL, 1, MPI_INT, peer, 0, WORLD) == MPI_ERR_BUFFER);
  EXPECT(MPI_Isend(unset, 1, MPI_DATATYPE_NULL, peer, 0, WORLD, requests) == MPI_ERR_TYPE);
  EXPECT(MPI_Irecv(unset, 2, MPI_INT, size, 0, WORLD, requests) == MPI_ERR_RANK);
  EXPECT(MPI_Bcast(unset, 2, MPI_INT, size, WORLD) == MPI_ERR_ROOT);
  EXPECT(MPI_Allreduce(unset, out, 1, MPI_INT, MPI_OP_NULL, WORLD) == MPI_ERR_OP);
  EXPECT(is_undefined(unset, 2));
  MPI_Irecv(unset, 1, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Send(out, 2, MPI_INT, peer, 0, WORLD);
  EXPECT(MPI_Wait(&requests[0], NO_STATUS) == MPI_ERR_TRUNCATE);
  EXPECT(is_undefined(unset + 1, 1));
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void* exchange_in_thread(void* tag_pointer) {
  const int tag = *(int*)tag_pointer;
  for (int round = 0; round < 20; ++round) {
    const int count = round == 0 ? LARGE : 3;
    int* in = undefined_ints(count);
    MPI_Request pair[2];
    MPI_Irecv(in, count, MPI_INT, peer, tag, WORLD, &pair[0]);
    MPI_Isend(out, count, MPI_INT, peer, tag, WORLD, &pair[1]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    EXPECT(holds(in, count, 0));
    free(in);
  }
  return NULL;
}

static void threads(void) {
  pthread_t thread[3];
  for (int i = 0; i < 3; ++i) pthread_create(&thread[i], NULL, exchange_in_thread, out + i + 1);
  for (int i = 0; i < 3; ++i) pthread_join(thread[i], NULL);
}

void legal_messages(bool threaded) {
  out = counted_ints(LARGE, 0);
  for (int blocking = 0; blocking < 2; ++blocking) {
    short_message(1, blocking);
    short_message(LARGE, blocking);
    strided(3, blocking);
    strided(LARGE / 8, blocking);
  }
  structure_at_bottom();
  subarray_and_contents();
  no_peer();
  matched_probes();
  cancelled_and_freed();
  peek_then_use();
  persistent_and_buffered();
  replace();
  error_returns();
  if (threaded) threads();
  free(out);
}
