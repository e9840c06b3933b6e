/* The C API, with mlock standing in for a device that pins memory.
 *   cc buffers.c $(pkg-config --cflags --libs vgsafe) */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <vgsafe/vgsafe.h>

enum { SIZE = 32 << 10, ROUNDS = 100 };

static int pin(void* context, void* start, size_t size, unsigned access, void** handle) {
  (void)context, (void)access;
  *handle = start;
  return mlock(start, size) == 0 ? 0 : errno;
}

static void unpin(void* context, void* handle) {
  (void)context;
  munlock(handle, SIZE);
}

int main(void) {
  const vgsafe_registrar registrar = {pin, unpin, NULL};
  vgsafe_cache* cache = vgsafe_cache_create(&registrar);
  if (cache == NULL) return perror("vgsafe_cache_create"), 1;

  for (int round = 0; round < ROUNDS; round++) {
    char* buffer = vgsafe_alloc(SIZE);
    if (buffer == NULL) return perror("vgsafe_alloc"), 1;
    memset(buffer, round, SIZE);

    vgsafe_registration registration;
    errno = vgsafe_register(cache, buffer, SIZE, 0, &registration);
    if (errno != 0) return perror("vgsafe_register"), 1;
    /* The device would use registration.handle here. */
    vgsafe_release(&registration);
    vgsafe_free(buffer);
  }

  uint64_t hits = 0;
  vgsafe_counter("hits", &hits);
  printf("%" PRIu64 " of %d rounds found their buffer pinned\n", hits, ROUNDS);
  vgsafe_cache_destroy(cache);
  return 0;
}
