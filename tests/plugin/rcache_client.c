/* Usage: rcache_client kept|dropped
 * Drives the whole rcache interface as a transport does. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"
#include "opal/mca/rcache/base/base.h"
#include "opal/memoryhooks/memory.h"

enum { SIZE = 1 << 20, HANDLE = 0x5eed, ACCELERATOR = 0x8, ANY = MCA_RCACHE_ACCESS_ANY };

typedef struct {
  mca_rcache_base_registration_t base;
  char more[200];
  int handle;
} Registration;

static int made, limit = 100, fault, for_stock;
static _Atomic int held;
static mca_rcache_base_module_t* cache;

static int pin(void* data, void* base, size_t size, mca_rcache_base_registration_t* registration) {
  CHECK(data == &made && (registration->rcache == cache) != for_stock);
  CHECK(registration->base == base && registration->bound == registration->base + size - 1);
  CHECK(strcmp(cache->rcache_component->rcache_version.mca_component_name, "grdma") == 0);
  errno = fault;
  if (held >= limit || fault) return OPAL_ERR_OUT_OF_RESOURCE;
  ((Registration*)registration)->handle = HANDLE;
  ++made;
  ++held;
  return OPAL_SUCCESS;
}

static int unpin(void* data, mca_rcache_base_registration_t* registration) {
  CHECK(data == &made && ((Registration*)registration)->handle == HANDLE);
  --held;
  return OPAL_SUCCESS;
}

static int use(char* start, unsigned flags, int access) {
  mca_rcache_base_registration_t* registration = NULL;
  const int status =
      cache->rcache_register(cache, start + 1, SIZE - 2, flags, access, &registration);
  if (status != OPAL_SUCCESS) return status;
  CHECK((char*)registration->base <= start && (char*)registration->bound >= start + SIZE - 1);
  CHECK((registration->access_flags & access) == access && (registration->flags & flags) == flags);
  return cache->rcache_deregister(cache, registration);
}

static void check_kept(char* buffer) {
  CHECK(made == 1 && held == 1);
  mca_rcache_base_registration_t* found = NULL;
  CHECK(cache->rcache_find(cache, buffer + 9, 9, &found) == OPAL_SUCCESS && found != NULL);
  CHECK(cache->rcache_invalidate_range(cache, buffer, SIZE) == OPAL_SUCCESS && held == 1);
  cache->rcache_deregister(cache, found);
  CHECK(cache->rcache_find(cache, buffer, 9, &found) == OPAL_SUCCESS && found == NULL);

  CHECK(use(buffer, 0, MCA_RCACHE_ACCESS_REMOTE_READ) == 0 && use(buffer, 0, ANY) == 0);
  CHECK(made == 3);
  CHECK(use(buffer, MCA_RCACHE_FLAGS_CACHE_BYPASS, ANY) == 0 && made == 4 && held == 1);
  CHECK(use(buffer, MCA_RCACHE_FLAGS_PERSIST, ANY) == 0 && made == 5 && held == 1);
  CHECK(use(buffer, MCA_RCACHE_FLAGS_SO_MEM, ANY) == 0 && made == 6);

  /* The stock cache serves these. A build with no accelerator support takes them as they are. */
  mca_rcache_base_registration_t* on_device = NULL;
  const unsigned long long regions = counter("memory_vgsafe_regions", MPI_T_PVAR_CLASS_LEVEL);
  for_stock = 1;
  if (OPAL_MAJOR_VERSION < 5) {
    CHECK(cache->rcache_register(cache, buffer, SIZE, ACCELERATOR, ANY, &on_device) == 0);
    CHECK(on_device->rcache != cache && held == 2);
    CHECK(counter("memory_vgsafe_regions", MPI_T_PVAR_CLASS_LEVEL) == regions);
    cache->rcache_deregister(cache, on_device);
    CHECK(on_device->rcache->rcache_evict(on_device->rcache) && held == 1);
  }
  for_stock = 0;

  fault = EFAULT;
  CHECK(use(buffer + SIZE, 0, ANY) == OPAL_ERR_OUT_OF_RESOURCE && held == 1);
  fault = 0;
  limit = 1;
  CHECK(use(buffer + SIZE, 0, ANY) == 0 && held == 1);
  CHECK(cache->rcache_evict(cache) && held == 0 && !cache->rcache_evict(cache));
  limit = 0;
  CHECK(use(buffer, 0, ANY) == OPAL_ERR_OUT_OF_RESOURCE);
  limit = 1;
  CHECK(use(buffer, 0, ANY) == 0);
  CHECK(counter("memory_vgsafe_pinned_bytes", MPI_T_PVAR_CLASS_LEVEL) == SIZE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  mca_rcache_base_resources_t resources = {strdup("test"), &made, sizeof(Registration), pin, unpin};
  cache = mca_rcache_base_module_create("grdma", NULL, &resources);
  free(resources.cache_name);
  memset(&resources, 0, sizeof resources);
  CHECK(cache != NULL && opal_mem_hooks_support_level() == 0);

  char* buffer = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int round = 0; round < 3; ++round) CHECK(use(buffer, 0, ANY) == OPAL_SUCCESS);
  if (strcmp(argv[1], "kept") == 0) {
    check_kept(buffer);
  } else {
    CHECK(made == 3 && held == 0);
  }
  mca_rcache_base_module_destroy(cache);
  CHECK(held == 0);
  return MPI_Finalize();
}
