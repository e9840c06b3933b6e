/* To the plugins, this program's Open MPI is the release that its argument names. */
#include <mpi.h>
#include <stdio.h>

static const char* release;

int PMPI_Get_library_version(char* version, int* length) {
  *length = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Open MPI v%s, package: 7", release);
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  release = argv[1];
  MPI_Init(&argc, &argv);
  puts("running");
  return MPI_Finalize();
}
