/* Linked with the heap, a program gets owned memory from plain malloc.
 *   cc heap.c $(pkg-config --cflags --libs vgsafe-malloc) */
#include <stdio.h>
#include <stdlib.h>
#include <vgsafe/vgsafe.h>

int main(void) {
  double* field = calloc(1000, sizeof *field);
  puts(vgsafe_owns(field) ? "the heap is serving" : "the heap stands aside");
  free(field);
  return 0;
}
