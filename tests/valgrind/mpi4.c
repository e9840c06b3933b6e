// What MPI 4 added, in the form that buffer_bugs.c explains.
#include "support.h"

#ifdef MPI_SESSION_NULL
static bool bug;
static MPI_Comm comm;
static MPI_Request request, other;

static void partitioned(void) {
  int out[4], in[4];
  MPI_Precv_init(in, 2, 2, MPI_INT, peer, 0, comm, MPI_INFO_NULL, &other);
  MPI_Psend_init(out, 2, 2, MPI_INT, peer, 0, comm, MPI_INFO_NULL, &request);
  MPI_Start(&other);
  MPI_Start(&request);
  out[0] = 0, out[1] = 1;
  MPI_Pready(0, request);
  out[2] = 2;
  if (!bug) out[3] = 3;
  MPI_Pready_range(1, 1, request);  // finds send-uninit
  for (int arrived = 0; !arrived;) MPI_Parrived(other, 0, &arrived);
  EXPECT(holds(in, 2, 0));
  MPI_Wait(&request, NO_STATUS);
  MPI_Wait(&other, NO_STATUS);
  EXPECT(holds(in, 3, 0));
  MPI_Request_free(&request);
  MPI_Request_free(&other);
}

static void exchange(void) {
  int in[2], both = rank;
  MPI_Isendrecv(&rank, 1, MPI_INT, peer, 0, in, 2, MPI_INT, peer, 0, comm, &request);  // earlier
  if (bug) sink = in[0];  // finds recv-access
  MPI_Isendrecv_replace(&both, 1, MPI_INT, peer, 1, peer, 1, comm, &other);
  MPI_Wait(&request, NO_STATUS);
  MPI_Wait(&other, NO_STATUS);
  EXPECT(holds(in, 1, peer) && is_undefined(in + 1, 1) && holds(&both, 1, peer));
}

int main(int argc, char** argv) {
  (void)argv;
  bug = argc > 1;
  MPI_Session session;
  MPI_Group group;
  MPI_Init(NULL, NULL);  // Open MPI's partitioned calls crash without MPI_COMM_WORLD.
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);  // leaks group-leak
  MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  if (!bug) MPI_Group_free(&group);
  MPI_Comm_rank(comm, &rank);
  peer = rank ^ 1;
  partitioned();
  exchange();
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  MPI_Finalize();
  printf("finished\n");
  return 0;
}
#endif
