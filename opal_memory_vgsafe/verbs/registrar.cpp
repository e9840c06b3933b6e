#include <vgsafe/verbs.h>

#include <cerrno>

namespace {

int pin(void* domain, void* start, size_t size, unsigned access, void** handle) {
  // Offsets would count from the start of the region, which the cache chooses.
  if ((access & IBV_ACCESS_ZERO_BASED) != 0) return EINVAL;
  errno = 0;
  *handle = ibv_reg_mr(static_cast<ibv_pd*>(domain), start, size, access);
  if (*handle != nullptr) return 0;
  return errno != 0 ? errno : EIO;
}

void unpin(void* /*domain*/, void* handle) { ibv_dereg_mr(static_cast<ibv_mr*>(handle)); }

}  // namespace

vgsafe_cache* vgsafe_verbs_cache_create(ibv_pd* pd) {
  const vgsafe_registrar registrar{pin, unpin, pd};
  return vgsafe_cache_create(pd != nullptr ? &registrar : nullptr);
}
