/* Registers "device memory" as a transport does, in a session, with a driver that is made up. */
#include "opal_config.h"

#if OPAL_MAJOR_VERSION >= 5

#include <sys/mman.h>

#include "../plugin/check.h"
#include "opal/mca/accelerator/accelerator.h"
#include "opal/mca/rcache/base/base.h"

enum { SIZE = 1 << 20 };

static char* device;
static opal_accelerator_buffer_id_t allocation = 1;
static int made, held;

static int whole_allocation(int gpu, const void* address, void** base, size_t* size) {
  *base = device;
  *size = SIZE;
  return OPAL_SUCCESS;
}

static int identify(int gpu, const void* address, opal_accelerator_buffer_id_t* id) {
  *id = allocation;
  return OPAL_SUCCESS;
}

static int pin(void* data, void* base, size_t size, mca_rcache_base_registration_t* registration) {
  CHECK(base == device && size == SIZE);
  ++made;
  ++held;
  return OPAL_SUCCESS;
}

static int unpin(void* data, mca_rcache_base_registration_t* registration) {
  --held;
  return OPAL_SUCCESS;
}

static void use(mca_rcache_base_module_t* cache, size_t offset) {
  mca_rcache_base_registration_t* registration = NULL;
  CHECK(cache->rcache_register(cache, device + offset, 8, MCA_RCACHE_FLAGS_ACCELERATOR_MEM,
                               MCA_RCACHE_ACCESS_ANY, &registration) == OPAL_SUCCESS);
  CHECK(registration->gpu_bufID == allocation);
  cache->rcache_deregister(cache, registration);
}

int main(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  device = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  opal_accelerator.get_address_range = whole_allocation;
  opal_accelerator.get_buffer_id = identify;
  mca_rcache_base_resources_t resources = {"device", NULL, sizeof(mca_rcache_base_registration_t),
                                           pin, unpin};
  mca_rcache_base_module_t* cache = mca_rcache_base_module_create("grdma", NULL, &resources);

  use(cache, 0);
  use(cache, SIZE / 2);
  CHECK(made == 1 && held == 1);
  ++allocation; /* Freed, and allocated again at the same address. */
  use(cache, 0);
  CHECK(made == 2 && held == 1);
  mca_rcache_base_module_destroy(cache);
  CHECK(held == 0);
  return MPI_Session_finalize(&session);
}

#endif
