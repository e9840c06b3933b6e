/* Wrongly changes the buffer of a pending send. */
#include <mpi.h>

int main(int argc, char** argv) {
  int sent = 1;
  int received = 0;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Isend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  sent = 2;
  MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
