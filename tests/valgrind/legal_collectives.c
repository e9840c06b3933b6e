// Correct collectives, each blocking and not, which check what became defined.
#include "support.h"

#include <mpi-ext.h>

enum { ROOM = 16 };
static bool blocking;
static MPI_Request request;
static int *out, *in;
static int ones[2] = {1, 1}, spread[2] = {0, 2};

#define RUN(name, iname, ...)         \
  (blocking ? MPI_##name(__VA_ARGS__) \
            : (MPI_##iname(__VA_ARGS__, &request), MPI_Wait(&request, NO_STATUS)))
// Checks the first four ints, where -1 stands for undefined, and then forgets them.
#define GOT(...) EXPECT(got((int[]){__VA_ARGS__}))

static bool got(const int* wanted) {
  bool right = is_undefined(in + 4, ROOM - 4);
  for (int i = 0; i < 4; ++i) {
    right &= wanted[i] < 0 ? is_undefined(in + i, 1) : holds(in + i, 1, wanted[i]);
  }
  forget(in, ROOM);
  return right;
}

static int at_root(int value) { return rank == 0 ? value : -1; }

// Rank 0 sends 10, 11, ... and rank 1 sends 20, 21, ...
static void rooted(void) {
  int unset;
  if (rank == 0) in[0] = 5;
  RUN(Bcast, Ibcast, in, 1, MPI_INT, 0, WORLD);
  GOT(5, -1, -1, -1);
  RUN(Gather, Igather, out, 1, MPI_INT, rank == 0 ? in : &unset, rank == 0 ? 1 : 999, MPI_INT, 0,
      WORLD);
  GOT(at_root(10), at_root(20), -1, -1);
  RUN(Gatherv, Igatherv, rank == 0 ? MPI_IN_PLACE : out, 1, MPI_INT, in, rank == 0 ? ones : NULL,
      rank == 0 ? spread : NULL, MPI_INT, 0, WORLD);
  GOT(-1, -1, at_root(20), -1);
  RUN(Scatter, Iscatter, rank == 0 ? out : &unset, 2, MPI_INT, in, 2, MPI_INT, 0, WORLD);
  GOT(10 + 2 * rank, 11 + 2 * rank, -1, -1);
  RUN(Scatterv, Iscatterv, out, ones, spread, MPI_INT, rank == 0 ? MPI_IN_PLACE : in, 1, MPI_INT, 0,
      WORLD);
  GOT(rank == 0 ? -1 : 12, -1, -1, -1);
  RUN(Reduce, Ireduce, out, rank == 0 ? in : NULL, 2, MPI_INT, MPI_MAX, 0, WORLD);
  GOT(at_root(20), at_root(21), -1, -1);
}

static void symmetric(void) {
  RUN(Barrier, Ibarrier, WORLD);
  RUN(Allgatherv, Iallgatherv, out, 1, MPI_INT, in, ones, spread, MPI_INT, WORLD);
  GOT(10, -1, 20, -1);
  in[rank] = rank;
  RUN(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT, WORLD);
  GOT(0, 1, -1, -1);
  RUN(Alltoall, Ialltoall, out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
  GOT(10 + rank, 20 + rank, -1, -1);
  in[0] = in[2] = rank;
  RUN(Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, spread, MPI_INT,
      WORLD);
  GOT(0, -1, 1, -1);
  MPI_Datatype types[2] = {MPI_INT, MPI_INT};
  int bytes[2] = {12, 4};
  RUN(Alltoallw, Ialltoallw, out, ones, bytes, types, in, ones, bytes, types, WORLD);
  GOT(-1, 23 - 2 * rank, -1, 13 - 2 * rank);
}

static void reductions(void) {
  RUN(Scan, Iscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
  GOT(10 + 20 * rank, -1, -1, -1);
  RUN(Exscan, Iexscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
  GOT(rank == 0 ? -1 : 10, -1, -1, -1);
  RUN(Reduce_scatter, Ireduce_scatter, out, in, ones, MPI_INT, MPI_SUM, WORLD);
  GOT(30 + 2 * rank, -1, -1, -1);
  in[0] = in[1] = 4;
  RUN(Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, WORLD);
  in[1] = 0;
  GOT(8, 0, -1, -1);
}

static void larger(void* from, void* into, int* count, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *count; ++i) {
    if (((int*)from)[i] > ((int*)into)[i]) ((int*)into)[i] = ((int*)from)[i];
  }
}

// The operands pass through the library's own buffers.
static void large_reductions(void) {
  MPI_Op own;
  MPI_Op_create(larger, 1, &own);
  for (int user = 0; user < 2; ++user) {
    int* values = counted_ints(LARGE, rank);
    RUN(Allreduce, Iallreduce, MPI_IN_PLACE, values, LARGE, MPI_INT, user ? own : MPI_MAX, WORLD);
    EXPECT(holds(values, LARGE, 1));
    free(values);
  }
  MPI_Op_free(&own);
  int* pairs = counted_ints(LARGE, rank);
  RUN(Allreduce, Iallreduce, MPI_IN_PLACE, pairs, LARGE / 2, MPI_2INT, MPI_MAXLOC, WORLD);
  EXPECT(holds(pairs, LARGE, 1));
  free(pairs);
}

static void neighbors(void) {
  MPI_Comm line;
  MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
  RUN(Neighbor_allgather, Ineighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, line);
  GOT(rank == 0 ? -1 : 10, at_root(20), -1, -1);
  int half[2];
  half[peer] = 7;
  RUN(Neighbor_alltoall, Ineighbor_alltoall, half, 1, MPI_INT, in, 1, MPI_INT, line);
  GOT(rank == 0 ? -1 : 7, at_root(7), -1, -1);
  MPI_Datatype types[2] = {MPI_INT, MPI_INT};
  MPI_Aint bytes[2] = {0, 8};
  RUN(Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, bytes, types, in, ones, bytes, types,
      line);
  GOT(rank == 0 ? -1 : 12, -1, at_root(20), -1);
  MPI_Comm_free(&line);
}

static void between_groups(void) {
  MPI_Comm inter;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 0, &inter);
  const int root = rank == 0 ? MPI_ROOT : 0;
  RUN(Bcast, Ibcast, rank == 0 ? out : in, 1, MPI_INT, root, inter);
  GOT(rank == 0 ? -1 : 10, -1, -1, -1);
  RUN(Gather, Igather, rank == 0 ? in + 8 : out, 1, MPI_INT, in, 1, MPI_INT, root, inter);
  GOT(at_root(20), -1, -1, -1);
  MPI_Comm_free(&inter);
}

static void persistent(void) {
#if MPI_VERSION >= 4 || defined(MPI_SESSION_NULL)
  MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
#else
  MPIX_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
#endif
  for (int round = 0; round < 2; ++round) {
    MPI_Start(&request);
    MPI_Wait(&request, NO_STATUS);
    GOT(30, -1, -1, -1);
  }
  MPI_Request_free(&request);
}

void legal_collectives(void) {
  out = counted_ints(4, 10 + 10 * rank);
  in = undefined_ints(ROOM);
  for (int round = 0; round < 2; ++round, blocking = true) {
    rooted();
    symmetric();
    reductions();
    large_reductions();
    neighbors();
    between_groups();
  }
  persistent();
  free(out);
  free(in);
}
