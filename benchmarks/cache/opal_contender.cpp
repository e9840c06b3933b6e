// Whichever cache Open MPI gives a transport that asks for grdma.
#include "mca/compat.h"

#include <mpi.h>

#include "benchmarks/cache/workloads.h"

extern "C" {
#include "opal/mca/rcache/base/base.h"
}

namespace vgsafe::bench {

class OpalCache {
  using Base = mca_rcache_base_registration_t;
  struct Record {
    Base base;
    void* handle;
  };

 public:
  OpalCache(Registrar* pins, std::size_t most_regions) : pins_{pins}, room_{most_regions} {
    std::string name = "benchmark " + std::to_string(++made_);
    mca_rcache_base_resources_t resources{name.data(), this, sizeof(Record), pin, unpin};
    module_ = mca_rcache_base_module_create("grdma", nullptr, &resources);
  }
  OpalCache(const OpalCache&) = delete;
  OpalCache& operator=(const OpalCache&) = delete;
  ~OpalCache() { mca_rcache_base_module_destroy(module_); }

  static char* allocate_owned(std::size_t size) {
    char* block = nullptr;
    MPI_Alloc_mem(static_cast<MPI_Aint>(size), MPI_INFO_NULL, static_cast<void*>(&block));
    return block;
  }

  Base* get(char* start, std::size_t size) {
    Base* registration = nullptr;
    if (module_->rcache_register(module_, start, size, 0, MCA_RCACHE_ACCESS_ANY, &registration) !=
        0)
      std::abort();
    return registration;
  }
  void put(Base* registration) { module_->rcache_deregister(module_, registration); }
  void invalidate(char* start, std::size_t size) {
    module_->rcache_invalidate_range(module_, start, size);
  }

 private:
  static int pin(void* self, void* base, std::size_t size, Base* registration) {
    auto& cache = *static_cast<OpalCache*>(self);
    if (cache.room_ == 0) return OPAL_ERR_OUT_OF_RESOURCE;
    --cache.room_;
    if (cache.pins_ == nullptr) return OPAL_SUCCESS;
    return -cache.pins_->pin(Range::of(base, size), 0, handle_of(registration));
  }
  static int unpin(void* self, Base* registration) {
    auto& cache = *static_cast<OpalCache*>(self);
    ++cache.room_;
    if (cache.pins_ != nullptr) cache.pins_->unpin({}, handle_of(registration));
    return OPAL_SUCCESS;
  }
  static void* handle_of(Base* registration) {
    return static_cast<void*>(&reinterpret_cast<Record*>(registration)->handle);
  }

  static inline int made_ = 0;
  Registrar* pins_;
  std::atomic<std::size_t> room_;
  mca_rcache_base_module_t* module_;
};

}  // namespace vgsafe::bench

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  vgsafe::bench::run_workloads<vgsafe::bench::OpalCache>(argc, argv);
  return MPI_Finalize();
}
