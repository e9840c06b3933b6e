#include <vgsafe/vgsafe.h>

#include <cerrno>
#include <new>
#include <utility>

#include "cache/cache.h"
#include "pool/pool.h"

using namespace vgsafe;

namespace {

// Each record is the user's handle.
class UserRegistrar final : public Registrar {
 public:
  explicit UserRegistrar(const vgsafe_registrar& calls) noexcept : calls_{calls} {}

  std::size_t record_size() const noexcept override { return sizeof(void*); }
  int pin(Range pages, Access access, void* record) noexcept override {
    return calls_.pin(calls_.context, pages.data(), pages.size(), access,
                      static_cast<void**>(record));
  }
  void unpin(Range /*pages*/, void* record) noexcept override {
    calls_.unpin(calls_.context, *static_cast<void**>(record));
  }

 private:
  vgsafe_registrar calls_;
};

bool read_parameters() noexcept {
  bool all_good = true;
  for (const auto list : {Cache::parameters(), watch::parameters(), pool::parameters()}) {
    for (Parameter* parameter : list) all_good &= parameter->set_from_environment();
  }
  return all_good;
}

}  // namespace

struct vgsafe_cache {
  UserRegistrar registrar;
  Cache cache{registrar};
};

vgsafe_cache* vgsafe_cache_create(const vgsafe_registrar* registrar) {
  if (registrar == nullptr || registrar->pin == nullptr || registrar->unpin == nullptr ||
      !read_parameters()) {
    errno = EINVAL;
    return nullptr;
  }
  auto* cache = new (std::nothrow) vgsafe_cache{UserRegistrar{*registrar}};
  if (cache == nullptr) errno = ENOMEM;
  return cache;
}

void vgsafe_cache_destroy(vgsafe_cache* cache) { delete cache; }

int vgsafe_register(vgsafe_cache* cache, const void* start, size_t size, unsigned access,
                    vgsafe_registration* registration) {
  if (registration == nullptr) return EINVAL;
  *registration = {};
  if (cache == nullptr || size == 0) return EINVAL;
  const auto [record, error] = cache->cache.acquire(start, size, access);
  if (record != nullptr) *registration = {*static_cast<void**>(record), record};
  return error;
}

void vgsafe_release(vgsafe_registration* registration) {
  if (registration == nullptr) return;
  if (void* record = std::exchange(*registration, {}).internal) Cache::release(record);
}

int vgsafe_counter(const char* name, uint64_t* value) {
  if (name == nullptr || value == nullptr) return EINVAL;
  for (const auto list : {Cache::counters(), pool::counters()}) {
    for (const Counter* counter : list) {
      if (std::string_view{name} != counter->name) continue;
      *value = counter->value();
      return 0;
    }
  }
  return ENOENT;
}
