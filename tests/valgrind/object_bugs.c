// Bugs with files, windows, memory and handles, in the form that buffer_bugs.c explains.
#include "support.h"

static bool bug;
static MPI_Request request;
static int data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
static MPI_File file;
static MPI_Win window;
static int* memory;

static void write_pending_file_write(void) {
  MPI_File_iwrite_at(file, rank * 16, data, 4, MPI_INT, &request);  // earlier
  ++data[bug ? 0 : 4];
  MPI_Wait(&request, NO_STATUS);  // finds send-modified
}

static void read_pending_file_read(void) {
  MPI_File_iread_at(file, rank * 16, data, 4, MPI_INT, &request);  // earlier
  sink = data[bug ? 0 : 4];                                        // finds recv-access
  MPI_Wait(&request, NO_STATUS);
}

static void read_split_file_read(void) {
  MPI_File_read_at_all_begin(file, rank * 16, data, 4, MPI_INT);  // earlier
  sink = data[bug ? 0 : 4];                                       // finds recv-access
  MPI_File_read_at_all_end(file, data, NO_STATUS);
}

static void overflow_inside_library(void) {
  MPI_File other;
  char* name = malloc(bug ? 9 : 10);
  strncpy(name, "other.dat", bug ? 9 : 10);  // NOLINT(bugprone-not-null-terminated-result)
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
  MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &other);  // finds InvalidRead, and more
  MPI_File_close(&other);
  free(name);
}

static void write_pending_put(void) {
  MPI_Put(data, 2, MPI_INT, peer, 0, 2, MPI_INT, window);  // earlier
  ++data[bug ? 1 : 2];
  MPI_Win_fence(0, window);  // finds send-modified
}

static void read_pending_get(void) {
  MPI_Get(data, 2, MPI_INT, peer, 0, 2, MPI_INT, window);  // earlier
  sink = data[bug ? 1 : 2];                                // finds recv-access
  MPI_Win_fence(0, window);
}

static void read_unwritten_window(void) {
  if (memory[bug ? 2 : 1] == 12345) sink = 1;  // finds UninitCondition
}

static void overflow_window(void) {
  sink = memory[bug ? 8 : 7];  // finds InvalidRead
}

static void put_past_window(void) {
  MPI_Win small;
  int* base = NULL;
  MPI_Win_allocate(8, 4, MPI_INFO_NULL, WORLD, &base, &small);  // earlier
  for (int epoch = 0; epoch < 2; ++epoch) {
    MPI_Win_fence(0, small);  // finds window-overflow
    if (epoch == 0) MPI_Put(data, 1, MPI_INT, peer, bug ? 2 : 1, 1, MPI_INT, small);
  }
  MPI_Win_free(&small);
}

static void use_freed_window(void) {
  if (!bug) memory[0] = 1;
  MPI_Win_free(&window);
  if (bug) memory[0] = 1;  // finds InvalidWrite
}

static void free_alloc_mem(void) {
  void* block = NULL;
  MPI_Alloc_mem(40, MPI_INFO_NULL, &block);       // earlier
  bug ? free(block) : (void)MPI_Free_mem(block);  // finds alloc-mismatch
}

static void free_mem_of_malloc(void) {
  void* block = malloc(40);                       // earlier
  bug ? (void)MPI_Free_mem(block) : free(block);  // finds alloc-mismatch
}

static void leak_alloc_mem(void) {
  void* block = NULL;
  MPI_Alloc_mem(1 << 16, MPI_INFO_NULL, &block);  // finds Leak_DefinitelyLost
  if (!bug) MPI_Free_mem(block);
}

static int leak_in_callback(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  char* text = strdup("the user's");  // finds Leak_DefinitelyLost
  if (!bug) free(text);
  return MPI_SUCCESS;  // NOLINT(clang-analyzer-unix.Malloc)
}

static void error_in_operator(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)in, (void)inout, (void)count, (void)type;
  int unset[2];
  unset[0] = 0;
  if (unset[bug] == 12345) sink = 1;  // finds UninitCondition
}

static void run_callbacks(void) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leak_in_callback, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_free_keyval(&key);
  MPI_Op op;
  MPI_Op_create(error_in_operator, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, op, WORLD);
  MPI_Op_free(&op);
}

static void leak_request(void) {
  MPI_Isend(data, 1, MPI_INT, peer, 0, WORLD, &request);  // leaks request-leak
  MPI_Recv(data + 1, 1, MPI_INT, peer, 0, WORLD, NO_STATUS);
  if (!bug) MPI_Wait(&request, NO_STATUS);
}

static void leak_persistent_request(void) {
  MPI_Recv_init(data, 1, MPI_INT, peer, 0, WORLD, &request);  // leaks request-leak
  if (!bug) MPI_Request_free(&request);
}

static void leak_communicator(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);  // leaks comm-leak
  if (!bug) MPI_Comm_free(&comm);
}

static void leak_datatype(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(2, MPI_INT, &type);  // leaks datatype-leak
  if (!bug) MPI_Type_free(&type);
}

static void leak_many_datatypes(void) {
  for (int i = 0; i < 500; ++i) {
    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);  // leaks datatype-leak
    if (!bug) MPI_Type_free(&type);
  }
}

static void leak_group(void) {
  MPI_Group group;
  MPI_Comm_group(WORLD, &group);  // leaks group-leak
  if (!bug) MPI_Group_free(&group);
}

static void leak_window(void) {
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &memory, &window);  // leaks window-leak, and more
  if (!bug) MPI_Win_free(&window);
}

static void leak_file(void) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
  MPI_File_open(WORLD, "kept.dat", mode, MPI_INFO_NULL, &file);  // leaks file-leak
  if (!bug) MPI_File_close(&file);
}

static void leak_operator(void) {
  MPI_Op op;
  MPI_Op_create(error_in_operator, 1, &op);  // leaks op-leak
  if (!bug) MPI_Op_free(&op);
}

static void leak_info(void) {
  MPI_Info info;
  MPI_Info_create(&info);  // leaks info-leak
  if (!bug) MPI_Info_free(&info);
}

int main(int argc, char** argv) {
  (void)argv;
  bug = argc > 1;
  start(MPI_THREAD_SINGLE);
  file = scratch_file();
  write_pending_file_write();
  read_pending_file_read();
  read_split_file_read();
  MPI_File_close(&file);
  overflow_inside_library();

  MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  write_pending_put();
  read_pending_get();
  read_unwritten_window();
  overflow_window();
  use_freed_window();
  put_past_window();

  free_alloc_mem();
  free_mem_of_malloc();
  leak_alloc_mem();
  run_callbacks();
  leak_request();
  leak_persistent_request();
  leak_communicator();
  leak_datatype();
  leak_many_datatypes();
  leak_group();
  leak_window();
  leak_file();
  leak_operator();
  leak_info();
  return finish();
}
