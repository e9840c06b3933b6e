// One error for each way in which vgsafe's MPI checks reach Valgrind's XML.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int* data = calloc(2, sizeof(int));
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_dup(MPI_COMM_SELF, &copy);  // comm-leak

  MPI_Irecv(data, 1, MPI_INT, 0, 0, copy, &request);
  data[0] = 1;  // recv-access
  MPI_Send(data + 1, 1, MPI_INT, 0, 0, copy);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Isend(data, 1, MPI_INT, 0, 0, copy, &request);
  data[0] = 2;
  MPI_Recv(data + 1, 1, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // send-modified
  free(data);

  MPI_Alloc_mem(8, MPI_INFO_NULL, (void*)&data);
  free(data);  // alloc-mismatch
  MPI_Finalize();
}
