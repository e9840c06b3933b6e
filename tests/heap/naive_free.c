/* A replacement free that takes every block for its own, as the ptmalloc inside old MPI libraries
 * did. At exit under Massif, __libc_freeres hands it a block of the tool's. */
#include <stdlib.h>

void __libc_free(void*);

struct chunk {
  size_t previous_size, size;
  struct chunk *forward, *back;
};
enum { PREVIOUS_IN_USE = 1, MAPPED = 2 };

/* Trusts the two words before the block to be boundary tags. */
static __attribute__((noinline)) void _int_free(void* block) {
  struct chunk* chunk = (struct chunk*)((size_t*)block - 2);
  if (!(chunk->size & (PREVIOUS_IN_USE | MAPPED))) {
    struct chunk* previous = (struct chunk*)((char*)chunk - chunk->previous_size);
    if (previous->forward->back != previous) abort();
  }
  __libc_free(block);
}

void free(void* block) {
  if (block) _int_free(block);
}
