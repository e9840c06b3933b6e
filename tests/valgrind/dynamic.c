// Usage: dynamic COMMAND...
// Spawns one process, which has to run this program, and connects to it through a port as well.
#include "support.h"

int main(int argc, char** argv) {
  start(MPI_THREAD_SINGLE);
  MPI_Comm spawned, connected;
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm_get_parent(&spawned);
  if (argc > 1) {
    MPI_Comm_spawn(argv[1], argv + 2, 1, MPI_INFO_NULL, 0, WORLD, &spawned, MPI_ERRCODES_IGNORE);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Send(port, (int)strlen(port) + 1, MPI_CHAR, 0, 0, spawned);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &connected);
    MPI_Close_port(port);
  } else {
    MPI_Recv(port, sizeof port, MPI_CHAR, 0, 0, spawned, NO_STATUS);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &connected);
  }
  MPI_Barrier(connected);
  MPI_Comm_disconnect(&connected);
  MPI_Comm_disconnect(&spawned);
  return finish();
}
