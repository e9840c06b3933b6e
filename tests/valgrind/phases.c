// A phase that MPI_Pcontrol turns off and one that it turns on.
#include "support.h"

static int* memory;

static void work_while_off(void) {
  int unset;
  MPI_Bcast(&unset, 1, MPI_INT, 0, WORLD);
}

static void work_while_on(void) {
  int unset;
  MPI_Bcast(&unset, 1, MPI_INT, 0, WORLD);  // finds send-uninit
}

static void make_window(MPI_Win* window) {
  MPI_Win_allocate(3000000, 1, MPI_INFO_NULL, WORLD, &memory, window);
}

// With an argument it asks Memcheck what became defined, which other tools would not understand.
int main(int argc, char** argv) {
  (void)argv;
  start(MPI_THREAD_SINGLE);
  MPI_Pcontrol(0);
  MPI_Pcontrol(0);
  work_while_off();
  MPI_Comm leaked, freed;
  MPI_Comm_dup(WORLD, &leaked);  // leaks comm-leak
  MPI_Comm_dup(WORLD, &freed);
  void* block = NULL;
  MPI_Alloc_mem(64, MPI_INFO_NULL, &block);
  MPI_Win window;
  make_window(&window);
  int in[2];
  MPI_Request request;
  MPI_Irecv(in, 2, MPI_INT, rank, 0, freed, &request);

  MPI_Pcontrol(1);
  work_while_on();
  MPI_Send(&rank, 1, MPI_INT, rank, 0, freed);
  MPI_Wait(&request, NO_STATUS);
  if (argc > 1) EXPECT(holds(in, 1, rank) && is_undefined(in + 1, 1));
  MPI_Pcontrol(2);
  MPI_Win_free(&window);
  MPI_Free_mem(block);
  MPI_Comm_free(&freed);
  return finish();
}
