// Usage: own_faults race|leak
// Faults of the program's that have nothing to do with the MPI calls around them.
#include <pthread.h>
#include <unistd.h>

#include "support.h"

static int shared;

static void* race(void* unused) {
  ++shared;
  return unused;
}

// No race, since both threads only read it. The send comes first.
static int sent = 1;

static void* read_later(void* unused) {
  usleep(500000);
  return sent == 1 ? unused : &sent;
}

static void send_what_another_thread_reads(void) {
  pthread_t thread;
  int received = 0;
  pthread_create(&thread, NULL, read_later, NULL);
  MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, NO_STATUS);
  pthread_join(thread, NULL);
}

static int leak_in_callback(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  sink = strdup("twelve bytes") != NULL;
  return MPI_SUCCESS;
}

static void leak(void) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leak_in_callback, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_free_keyval(&key);
  void* block = NULL;
  MPI_Alloc_mem(40, MPI_INFO_NULL, &block);
  block = NULL;
  sink = malloc(100) != NULL;
}

int main(int argc, char** argv) {
  start(MPI_THREAD_MULTIPLE);
  if (argc > 1 && strcmp(argv[1], "race") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, race, NULL);
    MPI_Barrier(WORLD);
    race(NULL);
    pthread_join(thread, NULL);
    send_what_another_thread_reads();
  } else {
    leak();
  }
  return finish();
}
