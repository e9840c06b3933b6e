/* Leaves the buffer of stdout for __libc_freeres. */
#include <stdio.h>
#include <stdlib.h>

static void* volatile held;

int main(void) {
  held = malloc(1 << 20);
  printf("main done, with %p\n", held);
  fflush(stdout);
  return 0;
}
