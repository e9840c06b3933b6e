/* Usage: mpi4 CASE...
 * Correct uses of what MPI 4 added, for two ranks. */
#include <string.h>

#include "../plugin/check.h"

#ifdef MPI_SESSION_NULL

enum { PARTS = 4, PART = 1 << 16, COUNT = PARTS * PART, ROUNDS = 3 };

typedef struct {
  MPI_Session session;
  MPI_Comm ranks;
} Session;

static int rank_in(MPI_Comm ranks) {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  return rank;
}

static int* allocate(void) {
  int* numbers = NULL;
  MPI_Alloc_mem(COUNT * sizeof *numbers, MPI_INFO_NULL, &numbers);
  return numbers;
}

static void fill(int* numbers, int count, int first) {
  for (int index = 0; index < count; ++index) numbers[index] = first + index;
}

static void expect(const int* numbers, int count, int first) {
  for (int index = 0; index < count; ++index) CHECK(numbers[index] == first + index);
}

static void exchange(MPI_Comm ranks) {
  int* numbers = allocate();
  if (rank_in(ranks) == 0) fill(numbers, COUNT, 7);
  MPI_Bcast(numbers, COUNT, MPI_INT, 0, ranks);
  expect(numbers, COUNT, 7);
  MPI_Free_mem(numbers);
}

/* Each partition is written after the start, and read before the others have come. */
static void partitioned(MPI_Comm ranks) {
  int* numbers = allocate();
  MPI_Request request;
  const int sends = rank_in(ranks) == 0;
  if (sends) {
    MPI_Psend_init(numbers, PARTS, PART, MPI_INT, 1, 0, ranks, MPI_INFO_NULL, &request);
  } else {
    MPI_Precv_init(numbers, PARTS, PART, MPI_INT, 0, 0, ranks, MPI_INFO_NULL, &request);
  }
  for (int round = 0; round < ROUNDS; ++round) {
    MPI_Start(&request);
    for (int part = 0; part < PARTS; ++part) {
      if (sends) {
        fill(numbers + part * PART, PART, round + part);
        MPI_Pready(part, request);
      } else {
        for (int arrived = 0; !arrived;) MPI_Parrived(request, part, &arrived);
        expect(numbers + part * PART, PART, round + part);
      }
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  MPI_Free_mem(numbers);
}

static void persistent(MPI_Comm ranks) {
  int* own = allocate();
  int* largest = allocate();
  int* roots = allocate();
  MPI_Request requests[2];
  MPI_Allreduce_init(own, largest, COUNT, MPI_INT, MPI_MAX, ranks, MPI_INFO_NULL, &requests[0]);
  MPI_Bcast_init(roots, COUNT, MPI_INT, 0, ranks, MPI_INFO_NULL, &requests[1]);
  for (int round = 0; round < ROUNDS; ++round) {
    fill(own, COUNT, round + rank_in(ranks));
    if (rank_in(ranks) == 0) fill(roots, COUNT, -round);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect(largest, COUNT, round + 1);
    expect(roots, COUNT, -round);
  }
  for (int index = 0; index < 2; ++index) MPI_Request_free(&requests[index]);
  MPI_Free_mem(own);
  MPI_Free_mem(largest);
  MPI_Free_mem(roots);
}

static Session start_session(void) {
  Session made;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made.session);
  MPI_Group_from_session_pset(made.session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "mpi4", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made.ranks);
  MPI_Group_free(&group);
  return made;
}

static void end_session(Session* ending) {
  MPI_Comm_free(&ending->ranks);
  MPI_Session_finalize(&ending->session);
}

static void session(void) {
  Session only = start_session();
  exchange(only.ranks);
  end_session(&only);
}

/* For pml ucx, which can make no communicator in a session. */
static void idle_session(void) {
  MPI_Session only;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &only);
  MPI_Free_mem(allocate());
  MPI_Session_finalize(&only);
}

static void session_outlives_world(void) {
  MPI_Init(NULL, NULL);
  Session later = start_session();
  MPI_Finalize();
  fputs("the world has ended\n", stderr);
  exchange(later.ranks);
  end_session(&later);
}

static void new_calls(void) {
  MPI_Init(NULL, NULL);
  partitioned(MPI_COMM_WORLD);
  persistent(MPI_COMM_WORLD);
  MPI_Finalize();
}

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    if (strcmp(argv[index], "session") == 0) {
      session();
    } else if (strcmp(argv[index], "idle_session") == 0) {
      idle_session();
    } else if (strcmp(argv[index], "session_outlives_world") == 0) {
      session_outlives_world();
    } else {
      CHECK(strcmp(argv[index], "new_calls") == 0);
      new_calls();
    }
  }
  return 0;
}

#endif
