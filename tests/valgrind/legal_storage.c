// Correct use of windows, files and MPI_Alloc_mem, which checks what became defined.
#include <stdint.h>

#include "support.h"

static int out[4] = {0, 1, 2, 3};
static MPI_Request request;

// The window has eight undefined ints.
static void use_window(MPI_Win window, int* memory) {
  int in[4];
  MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);  // at once: the peer may still be creating it
  MPI_Put(out, 2, MPI_INT, peer, 1, 2, MPI_INT, window);
  MPI_Win_unlock(peer, window);
  MPI_Barrier(WORLD);
  EXPECT(is_undefined(memory, 1) && holds(memory + 1, 2, 0) && is_undefined(memory + 3, 5));

  MPI_Datatype strided = every_other_int(2);
  MPI_Win_fence(0, window);
  MPI_Put(out + 2, 2, MPI_INT, peer, 4, 1, strided, window);
  MPI_Get(in, 1, strided, peer, 1, 2, MPI_INT, window);
  MPI_Get(memory + 7, 1, MPI_INT, peer, 2, 1, MPI_INT, window);
  MPI_Put(in, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
  MPI_Type_free(&strided);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  EXPECT(holds(memory + 4, 1, 2) && is_undefined(memory + 5, 1) && holds(memory + 6, 1, 3));
  EXPECT(holds(in, 1, 0) && is_undefined(in + 1, 1) && holds(in + 2, 1, 1));
  EXPECT(holds(memory + 7, 1, 1));

  forget(in, 4);
  MPI_Barrier(WORLD);
  MPI_Win_lock_all(0, window);
  MPI_Fetch_and_op(in + 3, in, MPI_INT, peer, 4, MPI_NO_OP, window);
  MPI_Compare_and_swap(out, out + 3, in + 1, MPI_INT, peer, 6, window);
  MPI_Win_flush(peer, window);
  EXPECT(holds(in, 2, 2));
  MPI_Rget_accumulate(out + 1, 1, MPI_INT, in, 1, MPI_INT, peer, 1, 1, MPI_INT, MPI_SUM, window,
                      &request);
  MPI_Wait(&request, NO_STATUS);
  MPI_Rget(in + 1, 1, MPI_INT, peer, 2, 1, MPI_INT, window, &request);
  MPI_Win_flush_local_all(window);
  EXPECT(holds(in, 2, 0) && is_undefined(in + 2, 2));
  MPI_Wait(&request, NO_STATUS);
  MPI_Win_unlock_all(window);

  MPI_Aint* bytes = NULL;
  int found = 0;
  MPI_Win_get_attr(window, MPI_WIN_SIZE, &bytes, &found);
  EXPECT(*bytes == 8 * sizeof(int));
  MPI_Win_free(&window);
}

static void lone_and_shared_windows(void) {
  MPI_Win window;
  int* memory = NULL;
  MPI_Win_allocate(8, 4, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &window);
  EXPECT(is_undefined(memory, 2));
  MPI_Win_free(&window);
  MPI_Win_allocate(0, 4, MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Win_free(&window);

  MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  memory[peer - rank] = 9;
  MPI_Win_fence(0, window);
  EXPECT(holds(memory, 1, 9));
  MPI_Win_free(&window);
}

void legal_windows(void) {
  MPI_Win window;
  int* memory = NULL;
  MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
  use_window(window, memory);

  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
  MPI_Alloc_mem(8 * sizeof(int), info, &memory);
  MPI_Info_free(&info);
  EXPECT((uintptr_t)memory % 4096 == 0);
  MPI_Win_create(memory, 8 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
  use_window(window, memory);
  MPI_Free_mem(memory);
  lone_and_shared_windows();
}

void legal_files(void) {
  int in[8];
  MPI_File file = scratch_file();
  MPI_File_write_at_all(file, rank * 8, out + 2 * rank, 2, MPI_INT, NO_STATUS);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_sync(file);
  MPI_File_read_at(file, 0, in, 8, MPI_INT, NO_STATUS);
  EXPECT(holds(in, 4, 0) && is_undefined(in + 4, 4));

  forget(in, 8);
  MPI_Datatype strided = every_other_int(2);
  MPI_File_iread_at(file, 4, in, 1, strided, &request);
  MPI_Wait(&request, NO_STATUS);
  EXPECT(holds(in, 1, 1) && is_undefined(in + 1, 1) && holds(in + 2, 1, 2));

  forget(in, 8);
  MPI_File_read_ordered_begin(file, in, 2, MPI_INT);
  MPI_File_read_ordered_end(file, in, NO_STATUS);
  EXPECT(holds(in, 2, 2 * rank) && is_undefined(in + 2, 6));

  forget(in, 8);
  MPI_File_set_view(file, rank * 4, MPI_INT, strided, "native", MPI_INFO_NULL);
  if (getenv("OMPI_MCA_io") == NULL) {
    MPI_File_iread_all(file, in, 2, MPI_INT, &request);
    MPI_Wait(&request, NO_STATUS);
  } else {  // Open MPI 4.1's ROMIO crashes in that call.
    MPI_File_read_all(file, in, 2, MPI_INT, NO_STATUS);
  }
  EXPECT(holds(in, 1, rank) && holds(in + 1, 1, rank + 2) && is_undefined(in + 2, 6));

  MPI_Offset offset = 0;
  MPI_Datatype element, view;
  char representation[MPI_MAX_DATAREP_STRING];
  MPI_File_get_view(file, &offset, &element, &view, representation);
  MPI_Type_free(&view);
  MPI_Type_free(&strided);
  MPI_File_close(&file);
}
