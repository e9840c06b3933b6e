// One MPI program with many behaviours, chosen by its first argument.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank;
static int shared_counter;
static int* volatile nowhere;
static void* volatile kept;

static void fill(int* cells, int count) {
  for (int i = 0; i <= count; i++) cells[i] = rank;  // overflow
}

// Natively harmless, since malloc rounds this size up.
static void overflow(void) {
  int* cells = malloc(9 * sizeof(int));  // block
  fill(cells, 9);
  free(cells);
}

static void* count_up(void* unused) {
  shared_counter++;  // race
  return unused;
}

static void race(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count_up, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void grow(void) {
  char* mesh = malloc((size_t)(rank + 1) << 24);  // mesh
  char* halo = calloc(1, 1 << 22);                // halo
  usleep(100000);
  free(halo);
  free(mesh);
}

static void spawn(char* program) {
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    char* arguments[] = {"spawn", NULL};
    MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  } else {
    overflow();
  }
  MPI_Comm_disconnect(&other);
}

static void fork_child(void) {
  if (fork() == 0) {
    overflow();
    execl("/bin/true", "true", (char*)NULL);
  }
  wait(NULL);
}

static void wait_for_ever(void) {
  printf("waiting\n");
  fflush(stdout);
  MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // deadlock
}

static void show_heap(void) {
  char line[4096];
  FILE* maps = fopen("/proc/self/maps", "r");
  int found = 0;
  while (fgets(line, sizeof line, maps) != NULL) found |= strstr(line, "libvgsafe-malloc") != NULL;
  fclose(maps);
  printf("heap %s\n", found ? "loaded" : "absent");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = 0;
  for (int i = 1; i < argc; i++) {
    const char* mode = argv[i];
    if (strcmp(mode, "overflow") == 0) overflow();
    if (strcmp(mode, "race") == 0) race();
    if (strcmp(mode, "grow") == 0) grow();  // growth
    if (strcmp(mode, "spawn") == 0) spawn(argv[0]);
    if (strcmp(mode, "hang") == 0) wait_for_ever();
    if (strcmp(mode, "heap") == 0) show_heap();
    if (strcmp(mode, "fork") == 0) fork_child();
    if (strcmp(mode, "fail") == 0) status = 5;
    if (rank == 1 && strcmp(mode, "leak") == 0) kept = malloc(100), kept = NULL;  // leak
    if (rank == 1 && strcmp(mode, "crash") == 0) *nowhere = 1;                    // crash
    if (rank == 1 && strcmp(mode, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == 1 && strcmp(mode, "kill") == 0) kill(0, SIGKILL);
  }
  MPI_Finalize();
  return status;
}
