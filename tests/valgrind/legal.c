// Usage: legal PART...
#include "support.h"

void legal_messages(bool threaded);
void legal_collectives(void);
void legal_windows(void);
void legal_files(void);

int main(int argc, char** argv) {
  const bool threaded = argc > 1 && strcmp(argv[1], "threads") == 0;
  start(threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "messages") == 0) legal_messages(threaded);
    if (strcmp(argv[i], "collectives") == 0) legal_collectives();
    if (strcmp(argv[i], "windows") == 0) legal_windows();
    if (strcmp(argv[i], "files") == 0) legal_files();
    MPI_Barrier(WORLD);
  }
  return finish();
}
