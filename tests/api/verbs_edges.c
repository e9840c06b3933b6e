/* Prints what the verbs cache does with rights and with bad requests. */
#include <stdio.h>
#include <string.h>
#include <vgsafe/verbs.h>

enum { SIZE = 1 << 20 };

static vgsafe_cache* cache;

static unsigned key_for(const char* what, const void* start, unsigned access) {
  vgsafe_registration held;
  const int error = vgsafe_register(cache, start, SIZE, access, &held);
  const unsigned key = error == 0 ? vgsafe_mr(held)->lkey : 0;
  if (error != 0) printf("%s: %s\n", what, strerror(error));
  vgsafe_release(&held);
  return key;
}

int main(void) {
  struct ibv_pd* pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
  cache = vgsafe_verbs_cache_create(pd);
  void* buffer = vgsafe_alloc(SIZE);
  const unsigned reading = key_for("read", buffer, 0);
  const unsigned writing = key_for("write", buffer, IBV_ACCESS_LOCAL_WRITE);
  printf("more rights register again: %d\n", reading != writing);
  printf("fewer rights hit: %d\n", key_for("read", buffer, 0) == writing);
  key_for("zero-based", buffer, IBV_ACCESS_ZERO_BASED);
  key_for("unmapped", (void*)SIZE, IBV_ACCESS_LOCAL_WRITE);
  vgsafe_cache_destroy(cache);
  printf("domain is free of regions: %d\n", ibv_dealloc_pd(pd) == 0);
  return 0;
}
