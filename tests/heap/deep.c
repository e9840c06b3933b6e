/* Opened with RTLD_DEEPBIND, so that its calls go straight to glibc. */
#include <stdlib.h>

void* make(size_t size) { return malloc(size); }
void discard(void* block) { free(block); }
