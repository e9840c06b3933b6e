#include "mca/rcache_module.h"

#include "mca/entry_points.h"

#include <cerrno>
#include <memory>
#include <mutex>
#include <string>

#include "opal/mca/rcache/base/base.h"
#include "opal/memoryhooks/memory.h"
#include "opal/memoryhooks/memory_internal.h"
#include "opal/runtime/opal_params.h"

#include "cache/cache.h"
#include "mca/compat.h"
#include "os/message.h"

namespace vgsafe::mca::rcache {
namespace {

using Registration = mca_rcache_base_registration_t;

constexpr std::uint32_t kNeverShared = MCA_RCACHE_FLAGS_CACHE_BYPASS | MCA_RCACHE_FLAGS_PERSIST;
// The cache's Access holds Open MPI's access bits, and above them its other flags.
constexpr unsigned kFlagsShift = 8;

// A registration begins with the links of grdma's free list, which no transport uses. The cache's
// header lies there.
static_assert(offsetof(Registration, rcache) >= Registrar::kHeaderSize);

Registration* registration_of(void* record) noexcept {
  return reinterpret_cast<Registration*>(static_cast<std::byte*>(record) - Registrar::kHeaderSize);
}
void* record_of(Registration* registration) noexcept {
  return reinterpret_cast<std::byte*>(registration) + Registrar::kHeaderSize;
}

constinit mca_rcache_base_component_t* stock_component = nullptr;
constinit mca_rcache_base_component_init_fn_t stock_init = nullptr;

// Without MPI_THREAD_MULTIPLE a transport takes no lock, yet the housekeeper deregisters too.
// With it, the transport's own locks may be held here, so a second one could deadlock.
std::unique_lock<std::recursive_mutex> lock_transport() noexcept {
  static std::recursive_mutex mutex;
  return opal_using_threads() ? std::unique_lock<std::recursive_mutex>{} : std::unique_lock{mutex};
}

class Module final : public mca_rcache_base_module_t, private Registrar {
 public:
  explicit Module(const mca_rcache_base_resources_t& resources)
      : mca_rcache_base_module_t{.rcache_component = stock_component,
                                 .rcache_register = register_range,
                                 .rcache_deregister = deregister,
                                 .rcache_find = find,
                                 .rcache_invalidate_range = invalidate_range,
                                 .rcache_finalize = finalize,
                                 .rcache_evict = evict},
        name_{resources.cache_name != nullptr ? resources.cache_name : kName},
        resources_{resources} {
    resources_.cache_name = name_.data();
    OBJ_CONSTRUCT(&lock, opal_mutex_t);
  }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() {
    if (accelerator_cache_ != nullptr)
      accelerator_cache_.load()->rcache_finalize(accelerator_cache_);
    OBJ_DESTRUCT(&lock);
  }

 private:
  // By reference, which spares the cast a test for null.
  static Module& of(mca_rcache_base_module_t* module) noexcept {
    return static_cast<Module&>(*module);
  }

  static int result(Cache::Acquired acquired, Registration** registration) noexcept {
    *registration = acquired.record != nullptr ? registration_of(acquired.record) : nullptr;
    if (acquired.error <= 0) [[likely]]
      return acquired.error;
    return acquired.error == ENOMEM ? OPAL_ERR_OUT_OF_RESOURCE : OPAL_ERR_BAD_PARAM;
  }

  // A hit makes no call and needs no stack frame, so all else is in functions of its own.
  static int register_range(mca_rcache_base_module_t* module, void* start, std::size_t size,
                            std::uint32_t flags, std::int32_t access,
                            Registration** registration) noexcept {
    if (flags != 0) [[unlikely]]
      return register_fully(module, start, size, flags, access, registration);
    void* record = of(module).cache_.acquire_quickly(start, size, access_of(0, access));
    if (record == nullptr) [[unlikely]]
      return register_fully(module, start, size, 0, access, registration);
    *registration = registration_of(record);
    return OPAL_SUCCESS;
  }

  static Access access_of(std::uint32_t flags, std::int32_t access) noexcept {
    return flags << kFlagsShift | static_cast<Access>(access);
  }

  [[gnu::noinline]] static int register_fully(mca_rcache_base_module_t* module, void* start,
                                              std::size_t size, std::uint32_t flags,
                                              std::int32_t access,
                                              Registration** registration) noexcept {
    Module& self = of(module);
    if ((flags & compat::kAcceleratorMemory) != 0)
      return self.register_with_stock(start, size, flags, access, registration);
    const Access rights = access_of(flags, access);
    return result(self.leaves_pinned_ && (flags & kNeverShared) == 0
                      ? self.cache_.acquire_fully(start, size, rights)
                      : self.cache_.acquire_uncached(start, size, rights),
                  registration);
  }

  // Only the device's driver knows whether an accelerator's buffer is still the same.
  int register_with_stock(void* start, std::size_t size, std::uint32_t flags, std::int32_t access,
                          Registration** registration) noexcept {
    if (stock_init == nullptr) {
      if (static Once explained; explained.first()) {
        say("accelerator memory needs Open MPI's grdma cache, which the rcache parameter leaves "
            "out");
      }
      return OPAL_ERR_NOT_SUPPORTED;
    }
    std::call_once(accelerator_cache_made_, [this] {
      accelerator_cache_ = stock_init(&resources_);
      rcache_deregister = deregister_from_either;
    });
    mca_rcache_base_module_t* stock = accelerator_cache_;
    const auto serialised = lock_transport();
    return stock->rcache_register(stock, start, size, flags, access, registration);
  }

  static int deregister(mca_rcache_base_module_t* /*module*/, Registration* registration) noexcept {
    Cache::release(record_of(registration));
    return OPAL_SUCCESS;
  }

  static int deregister_from_either(mca_rcache_base_module_t* module,
                                    Registration* registration) noexcept {
    if (registration->rcache == module) return deregister(module, registration);
    const auto serialised = lock_transport();
    return registration->rcache->rcache_deregister(registration->rcache, registration);
  }

  static int find(mca_rcache_base_module_t* module, void* start, std::size_t size,
                  Registration** registration) noexcept {
    return result({of(module).cache_.find(start, size, 0)}, registration);
  }

  // May run inside free(), and any failure ends the job.
  static int invalidate_range(mca_rcache_base_module_t* /*module*/, void* start,
                              std::size_t size) noexcept {
    ReleaseLog::instance().announce({Range::of(start, size), Release::Kind::discarded});
    return OPAL_SUCCESS;
  }

  static bool evict(mca_rcache_base_module_t* module) noexcept {
    mca_rcache_base_module_t* stock = of(module).accelerator_cache_;
    return Cache::evict_one() || (stock != nullptr && stock->rcache_evict(stock));
  }

  static void finalize(mca_rcache_base_module_t* module) noexcept { delete &of(module); }

  std::size_t record_size() const noexcept override {
    return std::max(resources_.sizeof_reg, sizeof(Registration)) - kHeaderSize;
  }

  int pin(Range pages, Access access, void* record) noexcept override {
    std::memset(record, 0, record_size());
    Registration* registration = registration_of(record);
    registration->rcache = this;
    registration->base = static_cast<unsigned char*>(pages.data());
    registration->bound = registration->base + pages.size() - 1;
    registration->ref_count = 1;
    registration->flags = access >> kFlagsShift;
    registration->access_flags = static_cast<std::int32_t>(access & ((1U << kFlagsShift) - 1));

    const auto serialised = lock_transport();
    errno = 0;
    const int status =
        resources_.register_mem(resources_.reg_data, pages.data(), pages.size(), registration);
    // openib calls every failure a lack of resources, and evicting does not mend a bad address.
    return status == OPAL_ERR_OUT_OF_RESOURCE && errno != EFAULT ? ENOMEM : status;
  }

  void unpin(Range /*pages*/, void* record) noexcept override {
    Registration* registration = registration_of(record);
    registration->ref_count = 0;
    const auto serialised = lock_transport();
    resources_.deregister_mem(resources_.reg_data, registration);
  }

  const bool leaves_pinned_ = opal_leave_pinned != 0 || opal_leave_pinned_pipeline;
  std::atomic<mca_rcache_base_module_t*> accelerator_cache_{nullptr};
  std::once_flag accelerator_cache_made_;
  std::string name_;
  mca_rcache_base_resources_t resources_;
  Cache cache_{*this};
};

mca_rcache_base_module_t* create(mca_rcache_base_resources_t* resources) {
  return new (std::nothrow) Module{*resources};
}

// The framework refuses mpi_leave_pinned=1 unless releases are advertised, but asks only at its
// first creation. So that one is made here, of a cache that does not exist.
void pass_the_framework_check() noexcept {
  const int advertised = opal_mem_hooks_support_level();
  opal_mem_hooks_set_support(OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT);
  mca_rcache_base_module_create("", nullptr, nullptr);
  opal_mem_hooks_set_support(advertised);
}

}  // namespace

void take_over() noexcept {
  stock_component = nullptr;
  mca_base_component_list_item_t* item = nullptr;
  OPAL_LIST_FOREACH(item, &opal_rcache_base_framework.framework_components,
                    mca_base_component_list_item_t) {
    const std::string_view name = item->cli_component->mca_component_name;
    if (name != "grdma" && name != "udreg" && name != kName) continue;
    auto* cache = reinterpret_cast<mca_rcache_base_component_t*>(
        const_cast<mca_base_component_t*>(item->cli_component));
    // A linked-in grdma keeps the replacement from an earlier MPI session.
    if (name == "grdma" && cache->rcache_init != create) stock_init = cache->rcache_init;
    if (name == "grdma" || stock_component == nullptr) stock_component = cache;
    cache->rcache_init = create;
  }
  pass_the_framework_check();
}

}  // namespace vgsafe::mca::rcache
