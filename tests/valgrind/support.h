// For the programs of these tests, which all run on two ranks unless they say otherwise.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE
// Beyond every eager limit.
enum { LARGE = 80000 };

// Weak, so that a program of several files has one of each.
__attribute__((weak)) int rank, size, peer;
__attribute__((weak)) volatile int sink;

#define EXPECT(condition) \
  ((condition) ? (void)0 : (void)printf("FAILED %s:%d on rank %d\n", __func__, __LINE__, rank))

static inline void start(int level) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, level, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  peer = rank ^ 1;
}

static inline int finish(void) {
  MPI_Finalize();
  printf("finished\n");
  return 0;
}

static inline int* undefined_ints(size_t count) { return malloc(count * sizeof(int)); }

static inline int* counted_ints(size_t count, int first) {
  int* ints = undefined_ints(count);
  for (size_t i = 0; i < count; ++i) ints[i] = first + (int)i;
  return ints;
}

// Whether Memcheck's validity bits for each byte are `wanted`. Always so without Memcheck.
static inline bool has_bits(const void* start, size_t bytes, unsigned char wanted) {
  unsigned char* bits = malloc(bytes + 1);
  const unsigned result = VALGRIND_GET_VBITS(start, bits, bytes);
  bool matches = result <= 1;
  for (size_t i = 0; result == 1 && i < bytes; ++i) matches &= bits[i] == wanted;
  free(bits);
  return matches;
}

static inline bool is_undefined(const int* ints, size_t count) {
  return has_bits(ints, count * sizeof(int), 0xff);
}

// Defined, and counting up from `first`.
static inline bool holds(const int* ints, size_t count, int first) {
  if (!has_bits(ints, count * sizeof(int), 0)) return false;
  for (size_t i = 0; i < count; ++i) {
    if (ints[i] != first + (int)i) return false;
  }
  return true;
}

static inline void forget(int* ints, size_t count) {
  memset(ints, 0x5a, count * sizeof(int));
  (void)VALGRIND_MAKE_MEM_UNDEFINED(ints, count * sizeof(int));
}

static inline MPI_Datatype every_other_int(int count) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static inline MPI_File scratch_file(void) {
  MPI_File file;
  MPI_File_open(WORLD, "scratch.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  return file;
}
