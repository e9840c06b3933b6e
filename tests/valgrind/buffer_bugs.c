// Each function has a bug if the program is given an argument, and is its legal twin otherwise.
// "finds KIND" marks the line of the report, and "earlier" the line of its second stack.
// "leaks KIND" marks a second stack alone. With "and more", the line may have other reports too.
#include "support.h"

static bool bug;
static MPI_Request request, other;
static int *out, *in;

static void answer(int count) { MPI_Send(out, count, MPI_INT, peer, 0, WORLD); }
static void take(int count) { MPI_Recv(in, count, MPI_INT, peer, 0, WORLD, NO_STATUS); }

static void write_small_send(void) {
  int values[2] = {1, 2};
  MPI_Isend(&values[0], 1, MPI_INT, peer, 0, WORLD, &other);
  MPI_Isend(&values[1], 1, MPI_INT, peer, 0, WORLD, &request);  // earlier
  MPI_Wait(&other, NO_STATUS);
  values[bug ? 1 : 0] = 7;
  sink = values[1];
  MPI_Wait(&request, NO_STATUS);  // finds send-modified
  take(1);
  take(1);
}

static void write_large_send(void) {
  MPI_Isend(out, LARGE - 1, MPI_INT, peer, 0, WORLD, &request);  // earlier
  ++out[bug ? LARGE / 2 : LARGE - 1];
  take(LARGE);
  MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);  // finds send-modified
}

static void write_persistent_send(void) {
  MPI_Send_init(out, 4, MPI_INT, peer, 0, WORLD, &request);
  ++out[0];
  MPI_Start(&request);  // earlier
  if (bug) ++out[0];
  take(4);
  for (int done = 0; !done;) MPI_Test(&request, &done, NO_STATUS);  // finds send-modified
  MPI_Request_free(&request);
}

static void write_collective_send(void) {
  MPI_Iallreduce(out, in, 4, MPI_INT, MPI_SUM, WORLD, &request);  // earlier
  ++out[bug ? 3 : 4];
  MPI_Wait(&request, NO_STATUS);  // finds send-modified
}

static void free_send(void) {
  int* data = counted_ints(4, 0);
  MPI_Isend(data, 4, MPI_INT, peer, 0, WORLD, &request);  // earlier
  take(4);
  MPI_Barrier(WORLD);
  if (bug) free(data);
  MPI_Wait(&request, NO_STATUS);  // finds send-freed
  if (!bug) free(data);
}

static void read_small_receive(void) {
  int values[2] = {0, 0};
  MPI_Irecv(values, 1, MPI_INT, peer, 0, WORLD, &request);  // earlier
  sink = values[bug ? 0 : 1];                               // finds recv-access
  answer(1);
  MPI_Wait(&request, NO_STATUS);
}

static void write_large_receive(void) {
  MPI_Irecv(in, LARGE - 1, MPI_INT, peer, 0, WORLD, &request);  // earlier
  answer(LARGE - 1);
  in[bug ? LARGE - 2 : LARGE - 1] = 0;  // finds recv-access
  MPI_Wait(&request, NO_STATUS);
}

static void write_strided_receive(void) {
  MPI_Datatype type = every_other_int(4);
  MPI_Irecv(in, 1, type, peer, 0, WORLD, &request);  // earlier
  MPI_Type_free(&type);
  in[bug ? 2 : 1] = 0;  // finds recv-access
  answer(4);
  MPI_Wait(&request, NO_STATUS);
}

static void read_persistent_receive(void) {
  MPI_Recv_init(in, 4, MPI_INT, peer, 0, WORLD, &request);
  sink = in[0];
  MPI_Startall(1, &request);  // earlier
  if (bug) sink = in[0];      // finds recv-access
  answer(4);
  MPI_Wait(&request, NO_STATUS);
  sink = in[0];
  MPI_Request_free(&request);
}

static void read_collective_receive(void) {
  MPI_Iallgather(out, 2, MPI_INT, in, 2, MPI_INT, WORLD, &request);  // earlier
  sink = in[bug ? 3 : 4];                                            // finds recv-access
  MPI_Wait(&request, NO_STATUS);
}

static void read_one_of_many_receives(void) {
  enum { MANY = 700 };
  static MPI_Request requests[MANY];
  for (int i = 0; i < MANY; ++i) {
    MPI_Irecv(in + i, 1, MPI_INT, peer, 0, WORLD, &requests[i]);  // earlier
  }
  sink = in[bug ? MANY - 5 : MANY];  // finds recv-access
  for (int i = 0; i < MANY; ++i) answer(1);
  for (int i = MANY - 1; i >= 0; --i) MPI_Wait(&requests[i], NO_STATUS);
}

static void send_pending_receive(void) {
  MPI_Irecv(in, 4, MPI_INT, peer, 0, WORLD, &request);       // earlier
  MPI_Send(in + (bug ? 2 : 4), 4, MPI_INT, peer, 0, WORLD);  // finds recv-access
  MPI_Wait(&request, NO_STATUS);
}

static void free_receive(void) {
  int* data = undefined_ints(4);
  MPI_Irecv(data, 4, MPI_INT, peer, 0, WORLD, &request);  // earlier
  if (bug) free(data);
  answer(4);
  MPI_Wait(&request, NO_STATUS);  // finds recv-freed
  if (!bug) free(data);
}

static void free_second_half_of_receive(void) {
  int* data = undefined_ints(8);
  MPI_Irecv(data, 4, MPI_INT, peer, 0, WORLD, &other);
  MPI_Irecv(data + 4, 4, MPI_INT, peer, 0, WORLD, &request);  // earlier
  answer(4);
  answer(4);
  MPI_Wait(&other, NO_STATUS);
  if (bug) free(data);
  MPI_Wait(&request, NO_STATUS);  // finds recv-freed
  if (!bug) free(data);
}

static void receive_into_frame(void) {
  int local[64];
  MPI_Irecv(bug ? local : in, 64, MPI_INT, peer, 0, WORLD, &request);
}

static void return_from_receive(void) {
  receive_into_frame();
  answer(64);
  MPI_Wait(&request, NO_STATUS);  // finds recv-freed
}

static void overlap_receives(void) {
  MPI_Irecv(in, 4, MPI_INT, peer, 0, WORLD, &request);                // earlier
  MPI_Irecv(in + (bug ? 3 : 4), 4, MPI_INT, peer, 0, WORLD, &other);  // finds recv-overlap
  answer(4);
  answer(4);
  MPI_Wait(&request, NO_STATUS);
  MPI_Wait(&other, NO_STATUS);
}

static void overlap_blocking_receive(void) {
  MPI_Datatype type = every_other_int(4);
  MPI_Irecv(in, 1, type, peer, 0, WORLD, &request);  // earlier
  answer(4);
  answer(4);
  MPI_Recv(in + (bug ? 2 : 1), 1, type, peer, 0, WORLD, NO_STATUS);  // finds recv-overlap
  MPI_Wait(&request, NO_STATUS);
  MPI_Type_free(&type);
}

static void send_uninitialised(void) {
  int* data = counted_ints(LARGE, 0);
  forget(data + LARGE - 1, 1);
  MPI_Isend(data, LARGE - !bug, MPI_INT, peer, 0, WORLD, &request);  // finds send-uninit
  take(LARGE);
  MPI_Wait(&request, NO_STATUS);
  free(data);
}

static void send_padding(void) {
  struct {
    short value;
    int index;
  } pair;
  pair.value = 1;
  pair.index = 2;
  MPI_Datatype type = bug ? MPI_BYTE : MPI_SHORT_INT;
  MPI_Send(&pair, bug ? 8 : 1, type, peer, 0, WORLD);  // finds send-uninit
  MPI_Recv(in, 8, MPI_BYTE, peer, 0, WORLD, NO_STATUS);
}

static void reduce_uninitialised(void) {
  long double values[2];
  values[0] = 1;
  MPI_Datatype type = MPI_LONG_DOUBLE;
  MPI_Allreduce(MPI_IN_PLACE, values, 1 + bug, type, MPI_SUM, WORLD);  // finds send-uninit
}

static void receive_too_much(void) {
  int* data = undefined_ints(4);
  answer(4);
  MPI_Recv(data, 4 + bug, MPI_INT, peer, 0, WORLD, NO_STATUS);  // finds recv-count
  free(data);
}

static void send_too_much(void) {
  int* data = counted_ints(4, 0);
  MPI_Send(data, 4 + bug, MPI_INT, peer, 0, WORLD);  // finds send-count, and more
  take(5);
  free(data);
}

static void use_tail_of_short_message(void) {
  int* data = undefined_ints(4);
  MPI_Irecv(data, 4, MPI_INT, peer, 0, WORLD, &request);
  answer(2);
  MPI_Wait(&request, NO_STATUS);
  if (data[bug ? 2 : 1] == 12345) sink = 1;  // finds UninitCondition
  free(data);
}

int main(int argc, char** argv) {
  (void)argv;
  bug = argc > 1;
  start(MPI_THREAD_SINGLE);
  out = counted_ints(LARGE, 0);
  in = counted_ints(LARGE, 0);
  write_small_send();
  write_large_send();
  write_persistent_send();
  write_collective_send();
  free_send();
  read_small_receive();
  write_large_receive();
  write_strided_receive();
  read_persistent_receive();
  read_collective_receive();
  read_one_of_many_receives();
  send_pending_receive();
  free_receive();
  free_second_half_of_receive();
  return_from_receive();
  overlap_receives();
  overlap_blocking_receive();
  send_uninitialised();
  send_padding();
  reduce_uninitialised();
  receive_too_much();
  send_too_much();
  use_tail_of_short_message();
  free(out);
  free(in);
  return finish();
}
