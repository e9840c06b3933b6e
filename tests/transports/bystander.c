/* Passes a large message, then prints whether vgsafe's watcher runs and whose malloc is in use. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 20 };

static int watcher_runs(void) {
  glob_t threads;
  int found = 0;
  glob("/proc/self/task/*/comm", 0, NULL, &threads);
  for (size_t index = 0; index < threads.gl_pathc; index++) {
    char name[32] = "";
    FILE* file = fopen(threads.gl_pathv[index], "r");
    if (!file) continue;
    found |= fgets(name, sizeof name, file) && strcmp(name, "vgsafe-watch\n") == 0;
    fclose(file);
  }
  globfree(&threads);
  return found;
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char* buffer = memset(malloc(SIZE), rank + 1, SIZE);
  MPI_Bcast(buffer, SIZE, MPI_BYTE, 0, MPI_COMM_WORLD);
  const int arrived = buffer[SIZE - 1] == 1;
  free(buffer);
  const int watching = watcher_runs();
  MPI_Finalize();

  Dl_info owner;
  dladdr((void*)malloc, &owner);
  printf("watcher=%d after=%d malloc=%s\n", watching, watcher_runs(), basename(owner.dli_fname));
  return !arrived;
}
