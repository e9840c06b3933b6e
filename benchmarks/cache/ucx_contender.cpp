// ucs_rcache. It is compiled once for each UCX that is compared.
#include "benchmarks/cache/workloads.h"

extern "C" {
#include <ucm/api/ucm.h>
#include <ucp/api/ucp_version.h>
#include <ucs/memory/rcache.h>
}

namespace vgsafe::bench {

class UcxCache {
  struct Record {
    ucs_rcache_region_t base;
    void* handle;
  };

 public:
  UcxCache(Registrar* pins, std::size_t most_regions) {
    operations_.mem_reg = [](void* context, ucs_rcache_t*, void*, ucs_rcache_region_t* region,
                             std::uint16_t) {
      const bool done = context == nullptr ||
                        static_cast<Registrar*>(context)->pin(
                            {region->super.start, region->super.end}, 0, handle_of(region)) == 0;
      return done ? UCS_OK : UCS_ERR_IO_ERROR;
    };
    operations_.mem_dereg = [](void* context, ucs_rcache_t*, ucs_rcache_region_t* region) {
      if (context != nullptr) static_cast<Registrar*>(context)->unpin({}, handle_of(region));
    };
    operations_.dump_region = [](void*, ucs_rcache_t*, ucs_rcache_region_t*, char* text,
                                 std::size_t) { *text = '\0'; };
    ucs_rcache_params_t parameters{};
    parameters.region_struct_size = sizeof(Record);
    parameters.ucm_events = UCM_EVENT_VM_UNMAPPED;
    parameters.ops = &operations_;
    parameters.context = pins;
    parameters.max_regions = most_regions;
    parameters.max_size = parameters.max_unreleased = SIZE_MAX;
#if UCP_API_MINOR < 16
    parameters.alignment = parameters.max_alignment = page_size();
#else
    operations_.merge = [](void*, ucs_rcache_t*, void*, ucs_rcache_region_t*) {};
#endif
    if (ucs_rcache_create(&parameters, "benchmark", nullptr, &cache_) != UCS_OK) std::abort();
  }
  UcxCache(const UcxCache&) = delete;
  UcxCache& operator=(const UcxCache&) = delete;
  ~UcxCache() { ucs_rcache_destroy(cache_); }

  static char* allocate_owned(std::size_t size) { return map(size); }

  ucs_rcache_region_t* get(char* start, std::size_t size) {
    ucs_rcache_region_t* region = nullptr;
    const ucs_status_t status = ucs_rcache_get(cache_, start, size,
#if UCP_API_MINOR >= 16
                                               page_size(),
#endif
                                               PROT_READ | PROT_WRITE, nullptr, &region);
    if (status != UCS_OK) std::abort();
    return region;
  }
  void put(ucs_rcache_region_t* region) { ucs_rcache_region_put(cache_, region); }
  static void invalidate(char* start, std::size_t size) { ucm_vm_munmap(start, size); }

 private:
  static void* handle_of(ucs_rcache_region_t* region) {
    return static_cast<void*>(&reinterpret_cast<Record*>(region)->handle);
  }

  ucs_rcache_ops_t operations_{};
  ucs_rcache_t* cache_ = nullptr;
};

}  // namespace vgsafe::bench

int main(int argc, char** argv) {
  vgsafe::bench::run_workloads<vgsafe::bench::UcxCache>(argc, argv);
}
