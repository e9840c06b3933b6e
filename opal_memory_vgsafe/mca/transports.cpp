#include "mca/transports.h"

#include "mca/transports_interpose.h"

#include <string_view>

extern "C" {
#include "ompi/mca/mtl/mtl.h"
#include "opal/mca/base/base.h"
#include "opal/mca/btl/btl.h"

extern mca_base_framework_t ompi_mtl_base_framework;
extern mca_base_framework_t ompi_osc_base_framework;
extern mca_base_framework_t ompi_pml_base_framework;
extern mca_base_framework_t opal_btl_base_framework;
}

#include "mca/transports_ucx.h"
#include "transports/accounts.h"
#include "transports/fabric_monitor.h"
#include "transports/ucx_library.h"

namespace vgsafe::mca::transports {
namespace {

namespace fabric = vgsafe::transports::fabric;
namespace ucx = vgsafe::transports::ucx;

constinit vgsafe::transports::ReleaseRelay* fabric_relay = nullptr;

int relay_to_fabric() {
  fabric_relay->relay();
  return 0;
}

constexpr auto kProtectFabric = [](auto init, auto... arguments) {
  const auto modules = fabric::protect() ? init(arguments...) : nullptr;
  if (modules != nullptr && fabric::relay() != nullptr) {
    fabric_relay = fabric::relay();
    opal_progress_register(relay_to_fabric);
  }
  return modules;
};

void adopt_mtl_ofi(mca_base_component_t& component) noexcept {
  interpose<&mca_mtl_base_component_t::mtl_init>(
      reinterpret_cast<mca_mtl_base_component_t&>(component), kProtectFabric);
}

void adopt_btl_ofi(mca_base_component_t& component) noexcept {
  interpose<&mca_btl_base_component_t::btl_init>(
      reinterpret_cast<mca_btl_base_component_t&>(component), kProtectFabric);
}

// The monitor is safe without this. But a release that reached libfabric late would also end the
// registration of a new buffer at the same address.
void adopt_pml_cm(mca_base_component_t& component) noexcept {
  interpose<&mca_pml_base_component_t::pmlm_init>(
      reinterpret_cast<mca_pml_base_component_t&>(component), [](auto init, auto... arguments) {
        mca_pml_base_module_t* pml = init(arguments...);
        if (pml == nullptr || fabric_relay == nullptr) return pml;
        interpose_transfers(*pml, [](auto call, auto... rest) {
          fabric_relay->relay();
          return call(rest...);
        });
        return pml;
      });
}

// It uses vgsafe's cache, beneath which an older UCX would keep another.
void adopt_btl_uct(mca_base_component_t& component) noexcept {
  ucx::configure();
  interpose<&mca_btl_base_component_t::btl_init>(
      reinterpret_cast<mca_btl_base_component_t&>(component), [](auto init, auto... arguments) {
        const ucx::WithoutCaches uncached;
        return init(arguments...);
      });
}

struct Adoption {
  std::string_view framework;
  std::string_view component;
  void (*adopt)(mca_base_component_t&) noexcept;
};
constexpr Adoption kAdoptions[] = {
    {"btl", "ofi", adopt_btl_ofi}, {"btl", "uct", adopt_btl_uct}, {"mtl", "ofi", adopt_mtl_ofi},
    {"osc", "ucx", adopt_osc_ucx}, {"pml", "cm", adopt_pml_cm},   {"pml", "ucx", adopt_pml_ucx},
};

void adopt_components(mca_base_framework_t& framework) noexcept {
  mca_base_component_list_item_t* item = nullptr;
  OPAL_LIST_FOREACH(item, &framework.framework_components, mca_base_component_list_item_t) {
    auto& component = const_cast<mca_base_component_t&>(*item->cli_component);
    for (const Adoption& adoption : kAdoptions) {
      if (adoption.framework == framework.framework_name &&
          adoption.component == component.mca_component_name) {
        adoption.adopt(component);
      }
    }
  }
}

// A framework opens when its components are loaded and none has started, in every series and for
// sessions too. No hook of Open MPI comes at that time.
template <mca_base_framework_t& Framework>
void adopt_when_opened() noexcept {
  if ((Framework.framework_flags & MCA_BASE_FRAMEWORK_FLAG_REGISTERED) != 0) {
    adopt_components(Framework);
  }
  interpose<&mca_base_framework_t::framework_open>(Framework, [](auto open, auto flags) {
    adopt_components(Framework);
    return decltype(open)::original != nullptr
               ? open(flags)
               : mca_base_framework_components_open(&Framework, flags);
  });
}

}  // namespace

std::span<Parameter* const> parameters() noexcept { return {}; }
std::span<Counter* const> counters() noexcept { return vgsafe::transports::accounts::all(); }

void open() noexcept {
  ucx::turn_caches_off_under_tools();
  adopt_when_opened<opal_btl_base_framework>();
  adopt_when_opened<ompi_mtl_base_framework>();
  adopt_when_opened<ompi_osc_base_framework>();
  adopt_when_opened<ompi_pml_base_framework>();
}

void close() noexcept {
  close_ucx();
  if (fabric_relay != nullptr) opal_progress_unregister(relay_to_fabric);
  fabric::withdraw();
}

}  // namespace vgsafe::mca::transports
