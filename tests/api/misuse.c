/* Usage: misuse twice | overflow */
#include <string.h>
#include <vgsafe/vgsafe.h>

int main(int argc, char** argv) {
  char* block = vgsafe_alloc(1 << 20);
  if (argc > 1 && strcmp(argv[1], "overflow") == 0) {
    block[1 << 20] = 1;
  } else {
    vgsafe_free(block);
  }
  vgsafe_free(block);
  return 0;
}
