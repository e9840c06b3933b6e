/* Usage: alloc_mem CASE */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 8 << 20 };

static char* allocate(MPI_Aint size, MPI_Info info) {
  char* block = NULL;
  CHECK(MPI_Alloc_mem(size, info, &block) == MPI_SUCCESS);
  return block;
}

static unsigned long long level(const char* name) { return counter(name, MPI_T_PVAR_CLASS_LEVEL); }

static void sizes(void) {
  CHECK(MPI_Free_mem(allocate(0, MPI_INFO_NULL)) == MPI_SUCCESS);
  const MPI_Aint impossible[] = {(MPI_Aint)1 << 46, (MPI_Aint)1 << 62, INTPTR_MAX};
  for (int index = 0; index < 3; ++index) {
    void* block = NULL;
    CHECK(MPI_Alloc_mem(impossible[index], MPI_INFO_NULL, &block) == MPI_ERR_NO_MEM);
  }
  for (MPI_Aint size = 1; size < LARGE; size = size * 3 + 1) {
    char* block = allocate(size, MPI_INFO_NULL);
    memset(block, 1, size);
    CHECK((level("memory_vgsafe_pool_live_bytes") > 0) == (size >= getpagesize()));
    MPI_Free_mem(block);
  }
}

static void alignment(void) {
  for (uintptr_t wanted = 16; wanted <= 64 << 20; wanted *= 4) {
    char text[32];
    snprintf(text, sizeof text, "%lu", (unsigned long)wanted);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    char* blocks[] = {allocate(24, info), allocate(24, info), allocate(5000, info),
                      allocate(5000, info)};
    for (int index = 0; index < 4; ++index) {
      CHECK((uintptr_t)blocks[index] % wanted == 0);
      MPI_Free_mem(blocks[index]);
    }
    MPI_Info_free(&info);
  }
}

static void retention(void) {
  char* block = allocate(LARGE, MPI_INFO_NULL);
  memset(block, 1, LARGE);
  MPI_Free_mem(block);
  CHECK(allocate(LARGE, MPI_INFO_NULL) == block && block[LARGE - 1] == 1);
  MPI_Free_mem(block);
  for (int waited = 0; level("memory_vgsafe_retained_bytes") != 0; ++waited) {
    CHECK(waited < 150);
    usleep(100000);
  }
  CHECK(allocate(LARGE, MPI_INFO_NULL)[LARGE - 1] == 0);
}

static void double_free(void) {
  size_t* before = (size_t*)allocate(LARGE, MPI_INFO_NULL);
  char* block = allocate(LARGE, MPI_INFO_NULL);
  before[LARGE / sizeof *before - 1] = 0x21; /* To free(), the header of a small block. */
  for (int time = 0; time < 3; ++time) MPI_Free_mem(block);
  CHECK(malloc(16) != block);
  CHECK(allocate(LARGE, MPI_INFO_NULL) != allocate(LARGE, MPI_INFO_NULL));
}

/* For vgsafe's heap, whose small blocks come to lie where freed large ones began. */
static void small_after_large(void) {
  enum { COUNT = 200, SMALL = 2048, MANY = 100000 };
  static char* blocks[MANY];
  for (int index = 0; index < COUNT; ++index) blocks[index] = allocate(1 << 20, MPI_INFO_NULL);
  for (int index = 0; index < COUNT; ++index) MPI_Free_mem(blocks[index]);
  for (int index = 0; index < MANY; ++index) blocks[index] = allocate(SMALL, MPI_INFO_NULL);
  for (int index = 0; index < MANY; ++index) MPI_Free_mem(blocks[index]);
}

static void no_leak(void) { MPI_Free_mem(allocate(LARGE, MPI_INFO_NULL)); }

static void overflow(void) {
  char* block = allocate(LARGE, MPI_INFO_NULL);
  block[LARGE] = 1;
  MPI_Free_mem(block);
}

static void use_after_free(void) {
  char* block = allocate(LARGE, MPI_INFO_NULL);
  MPI_Free_mem(block);
  printf("%d\n", block[0] != 0);
}

static void uninitialised(void) {
  char* block = allocate(LARGE, MPI_INFO_NULL);
  if (block[5] == 1) puts("one");
  MPI_Free_mem(block);
}

static void leak(void) { allocate(LARGE + 3, MPI_INFO_NULL); }

static void bugs(void) {
  overflow();
  use_after_free();
  uninitialised();
  leak();
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"sizes", sizes},         {"alignment", alignment},
               {"retention", retention}, {"double_free", double_free},
               {"no_leak", no_leak},     {"small_after_large", small_after_large},
               {"overflow", overflow},   {"bugs", bugs}};
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  size_t index = 0;
  while (strcmp(cases[index].name, argv[1]) != 0) CHECK(++index < sizeof cases / sizeof *cases);
  cases[index].run();
  return MPI_Finalize();
}
