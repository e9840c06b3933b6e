/* Prints what is in effect in an MPI process, after one large exchange. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opal/mca/memory/memory.h"
#include "opal/memoryhooks/memory.h"

enum { SIZE = 1 << 20, CODE = 32 };

static int is_mapped(const char* name) {
  FILE* maps = fopen("/proc/self/maps", "r");
  int found = 0;
  for (char line[4096]; fgets(line, sizeof line, maps);) found |= strstr(line, name) != NULL;
  fclose(maps);
  return found;
}

int main(int argc, char** argv) {
  const void* munmap_code = dlsym(RTLD_NEXT, "munmap");
  char before[CODE];
  memcpy(before, munmap_code, CODE);

  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  char* buffer = NULL;
  MPI_Alloc_mem(SIZE, MPI_INFO_NULL, &buffer);
  memset(buffer, rank, SIZE);
  MPI_Bcast(buffer, SIZE, MPI_CHAR, ranks - 1, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("memory=%s advertised=%d patched=%d core=%d delivered=%d\n",
           opal_memory->memoryc_version.mca_component_name, opal_mem_hooks_support_level(),
           memcmp(before, munmap_code, CODE) != 0, is_mapped("libvgsafe.so"),
           buffer[SIZE - 1] == ranks - 1);
  }
  MPI_Free_mem(buffer);
  return MPI_Finalize();
}
