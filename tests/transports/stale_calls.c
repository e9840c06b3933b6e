/* Usage: mpirun -n 2 stale_calls CALL:ROUTE:SIDE:BYTES...
 * A correct program. In each case, rank 0 passes data to rank 1 by CALL, several times. One of
 * them (SIDE is `from` or `to`) releases its buffer by ROUTE after each round and gets new pages
 * at the same address. It prints "CASE wrong=ROUNDS pins=REGISTRATIONS", the latter by the
 * kernel's count in the guest. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel_pins.h"

#define WORLD MPI_COMM_WORLD
#define IS(one, other) (strcmp(one, other) == 0)

enum { SLOT = 4 << 20, SLOTS = 256, RW = PROT_READ | PROT_WRITE };

static int rank;
static char call[32], route[32], side[32];
static int size;
static char* arena;
static int file = -1;
static MPI_Request persistent = MPI_REQUEST_NULL;

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  MPI_Abort(WORLD, 2);
}

static char* map_at(char* address, int flags, int descriptor) {
  return (char*)syscall(SYS_mmap, address, (size_t)SLOT, RW, flags, descriptor, 0L);
}

static void* unmap(void* address) { return (void*)syscall(SYS_munmap, address, (size_t)SLOT); }

static void* unmap_later(void* address) {
  usleep(1000);
  return unmap(address);
}

static char* first_buffer(char* slot) {
  if (IS(route, "malloc")) return malloc(size);
  if (IS(route, "truncate")) {
    file = memfd_create("buffer", 0);
    require(ftruncate(file, SLOT) == 0, "ftruncate");
    return map_at(slot, MAP_SHARED | MAP_FIXED, file);
  }
  if (IS(route, "owned")) {
    MPI_Alloc_mem(SLOT, MPI_INFO_NULL, &slot);
    return slot + (-(size_t)slot & (getpagesize() - 1));
  }
  return map_at(slot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

/* System calls are made directly, as some allocators and runtimes do, so no hook hears them. */
static char* next_buffer(char* buffer) {
  const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  if (IS(route, "keep")) return buffer;
  if (IS(route, "malloc")) {
    free(buffer);
    return malloc(size);
  }
  if (IS(route, "discard") || IS(route, "owned")) {
    require(syscall(SYS_madvise, buffer, (size_t)size, MADV_DONTNEED) == 0, "madvise");
    return buffer;
  }
  if (IS(route, "truncate")) {
    require(ftruncate(file, 0) == 0 && ftruncate(file, SLOT) == 0, "ftruncate");
    return buffer;
  }
  if (IS(route, "shmat")) {
    const int segment = shmget(IPC_PRIVATE, SLOT, 0600);
    buffer = (char*)syscall(SYS_shmat, segment, buffer, SHM_REMAP);
    shmctl(segment, IPC_RMID, NULL);
    return buffer;
  }
  if (IS(route, "thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, unmap_later, buffer);
    pthread_detach(thread);
    for (char* got; (got = map_at(buffer, anonymous | MAP_FIXED_NOREPLACE, -1)) != buffer;) {
      if (got != MAP_FAILED) unmap(got); /* Valgrind takes the address as a hint. */
      sched_yield();
    }
    return buffer;
  }
  if (IS(route, "overflow")) { /* More releases than vgsafe's log holds come after this one. */
    syscall(SYS_madvise, buffer, (size_t)size, MADV_DONTNEED);
    char* other = buffer + SLOT / 2;
    for (int count = 0; count < 9000; count++) syscall(SYS_madvise, other, 1L, MADV_DONTNEED);
    return buffer;
  }
  if (IS(route, "mremap")) {
    syscall(SYS_mremap, buffer, (size_t)SLOT, (size_t)SLOT, MREMAP_MAYMOVE | MREMAP_FIXED, arena);
  } else if (IS(route, "munmap")) {
    munmap(buffer, SLOT);
  } else if (IS(route, "raw")) {
    unmap(buffer);
  } else {
    require(IS(route, "overmap"), route);
  }
  return map_at(buffer, anonymous | MAP_FIXED, -1);
}

static void send_or_receive(char* buffer, int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(buffer, count, type, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(buffer, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void with_datatype(char* buffer) {
  MPI_Datatype type;
  MPI_Aint address;
  MPI_Get_address(buffer, &address);
  const int halves[] = {size / 2, 0};
  if (IS(call, "contiguous")) MPI_Type_contiguous(size, MPI_BYTE, &type);
  if (IS(call, "indexed")) MPI_Type_create_indexed_block(2, size / 2, halves, MPI_BYTE, &type);
  if (IS(call, "bottom")) MPI_Type_create_hindexed(1, &size, &address, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  send_or_receive(IS(call, "bottom") ? MPI_BOTTOM : buffer, 1, type);
  MPI_Type_free(&type);
}

/* The buffer that changes is the attached one. */
static void buffered(char* buffer) {
  const int part = size - 4096;
  if (rank == 1) {
    MPI_Recv(buffer, part, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    memset(buffer + part, buffer[0], size - part);
    return;
  }
  char* copy = memcpy(malloc(size), buffer, size);
  int attached;
  MPI_Buffer_attach(buffer, size);
  MPI_Bsend(copy, part, MPI_BYTE, 1, 0, WORLD);
  MPI_Buffer_detach(&buffer, &attached);
  free(copy);
}

static int two_sided(char* buffer) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message;
  if (IS(call, "send")) {
    send_or_receive(buffer, size, MPI_BYTE);
  } else if (IS(call, "ssend")) {
    if (rank == 0) MPI_Ssend(buffer, size, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) send_or_receive(buffer, size, MPI_BYTE);
  } else if (IS(call, "isend")) {
    if (rank == 0) MPI_Isend(buffer, size, MPI_BYTE, 1, 0, WORLD, &request);
    if (rank == 1) MPI_Irecv(buffer, size, MPI_BYTE, 0, 0, WORLD, &request);
  } else if (IS(call, "mrecv") || IS(call, "imrecv")) {
    if (rank == 0) MPI_Send(buffer, size, MPI_BYTE, 1, 0, WORLD);
    if (rank == 0) return 1;
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    if (IS(call, "mrecv")) MPI_Mrecv(buffer, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    if (IS(call, "imrecv")) MPI_Imrecv(buffer, size, MPI_BYTE, &message, &request);
  } else if (IS(call, "start") || IS(call, "startall")) {
    if (persistent == MPI_REQUEST_NULL) {
      if (rank == 0) MPI_Send_init(buffer, size, MPI_BYTE, 1, 0, WORLD, &persistent);
      if (rank == 1) MPI_Recv_init(buffer, size, MPI_BYTE, 0, 0, WORLD, &persistent);
    }
    IS(call, "start") ? MPI_Start(&persistent) : MPI_Startall(1, &persistent);
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
  } else if (IS(call, "bsend")) {
    buffered(buffer);
  } else if (IS(call, "contiguous") || IS(call, "indexed") || IS(call, "bottom")) {
    with_datatype(buffer);
  } else if (IS(call, "bcast")) {
    MPI_Bcast(buffer, size, MPI_BYTE, 0, WORLD);
  } else if (IS(call, "ibcast")) {
    MPI_Ibcast(buffer, size, MPI_BYTE, 0, WORLD, &request);
  } else if (IS(call, "allreduce")) {
    MPI_Allreduce(MPI_IN_PLACE, buffer, size, MPI_UNSIGNED_CHAR, MPI_MAX, WORLD);
  } else {
    return 0;
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return 1;
}

static void access_window(char* buffer, int peer, MPI_Aint at, MPI_Win window) {
  MPI_Request request = MPI_REQUEST_NULL;
  const MPI_Datatype byte = MPI_UNSIGNED_CHAR;
  MPI_Datatype swapped;
  MPI_Type_create_indexed_block(2, size / 2, (int[]){size / 2, 0}, byte, &swapped);
  MPI_Type_commit(&swapped);
  MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
  if (IS(call, "put") || IS(call, "attach")) {
    MPI_Put(buffer, size, byte, peer, at, size, byte, window);
  } else if (IS(call, "put_indexed")) {
    MPI_Put(buffer, 1, swapped, peer, at, size, byte, window);
  } else if (IS(call, "rput")) {
    MPI_Rput(buffer, size, byte, peer, at, size, byte, window, &request);
  } else if (IS(call, "accumulate")) {
    MPI_Accumulate(buffer, size, byte, peer, at, size, byte, MPI_REPLACE, window);
  } else if (IS(call, "get")) {
    MPI_Get(buffer, size, byte, peer, at, size, byte, window);
  } else if (IS(call, "rget")) {
    MPI_Rget(buffer, size, byte, peer, at, size, byte, window, &request);
  } else {
    require(IS(call, "get_accumulate"), call);
    MPI_Get_accumulate(NULL, 0, byte, buffer, size, byte, peer, at, size, byte, MPI_NO_OP, window);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock(peer, window);
  MPI_Type_free(&swapped);
}

static void one_sided(char* buffer) {
  const int origin = strstr(call, "get") != NULL;
  const int dynamic = IS(call, "attach");
  MPI_Win window;
  MPI_Aint at = 0;
  if (dynamic) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    if (rank != origin) MPI_Win_attach(window, buffer, size);
    MPI_Get_address(buffer, &at);
    MPI_Bcast(&at, 1, MPI_AINT, !origin, WORLD);
  } else {
    static char unused[64];
    MPI_Win_create(rank != origin ? buffer : unused, rank != origin ? size : (int)sizeof unused, 1,
                   MPI_INFO_NULL, WORLD, &window);
  }
  if (rank == origin) access_window(buffer, !origin, at, window);
  MPI_Barrier(WORLD);
  if (dynamic && rank != origin) MPI_Win_detach(window, buffer);
  MPI_Win_free(&window);
}

static void run_case(const char* name, char* slot, int rounds) {
  char bytes[32];
  require(sscanf(name, "%31[^:]:%31[^:]:%31[^:]:%31s", call, route, side, bytes) == 4, name);
  size = (int)strtol(bytes, NULL, 10);
  if (rank != IS(side, "to")) strcpy(route, "keep");

  MPI_Barrier(WORLD);
  const long pins_before = kernel_pins();
  MPI_Barrier(WORLD);
  char* buffer = first_buffer(slot);
  int wrong = 0;
  for (int round = 1; round <= rounds; round++) {
    if (round > 1) buffer = next_buffer(buffer);
    require(buffer != NULL && buffer != MAP_FAILED, route);
    memset(buffer, rank == 0 ? round : 0, size);
    if (!two_sided(buffer)) one_sided(buffer);
    if (rank == 1) wrong += buffer[0] != round || memcmp(buffer, buffer + 1, size - 1) != 0;
    MPI_Barrier(WORLD);
  }
  if (rank == 1) printf("%s wrong=%d pins=%ld\n", name, wrong, kernel_pins() - pins_before);
  fflush(stdout);
  if (persistent != MPI_REQUEST_NULL) MPI_Request_free(&persistent);
  if (IS(route, "malloc")) free(buffer);
}

int main(int argc, char** argv) {
  const char* rounds = getenv("ROUNDS");
  int provided;
  MPI_Init_thread(&argc, &argv, getenv("THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  MPI_Comm_rank(WORLD, &rank);
  /* Far from other mappings, so that nothing takes its place, and outside ASan's shadow. */
  arena = (char*)((size_t)3 << 44);
  require(argc < SLOTS, "too many cases");
  /* A transport may register buffers of its own at its first message, which no case is to count. */
  static char greeting[4096];
  MPI_Sendrecv_replace(greeting, sizeof greeting, MPI_BYTE, !rank, 0, !rank, 0, WORLD,
                       MPI_STATUS_IGNORE);
  for (int index = 1; index < argc; index++) {
    char* slot = arena + (size_t)index * 4 * SLOT;
    run_case(argv[index], slot, rounds ? (int)strtol(rounds, NULL, 10) : 3);
  }
  return MPI_Finalize();
}
