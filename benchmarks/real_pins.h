// Real pins: on the machine's verbs device if it has one, and else io_uring's.
#pragma once

#ifdef WITH_VERBS
#include <infiniband/verbs.h>
#endif

#include <cstdlib>
#include <memory>
#include <string>
#include <system_error>

#include "cache/ring_registrar.h"

namespace vgsafe::bench {

struct RealPins {
  std::shared_ptr<Registrar> registrar;
  std::string name;
};

#ifdef WITH_VERBS
class VerbsRegistrar final : public Registrar {
 public:
  explicit VerbsRegistrar(ibv_device* device)
      : context_{ibv_open_device(device), ibv_close_device},
        domain_{context_ ? ibv_alloc_pd(context_.get()) : nullptr, ibv_dealloc_pd} {
    if (!domain_) throw std::system_error{errno, std::generic_category(), device->name};
  }

  std::size_t record_size() const noexcept override { return sizeof(void*); }
  int pin(Range pages, Access /*access*/, void* record) noexcept override {
    constexpr unsigned kRights =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    ibv_mr* region = ibv_reg_mr(domain_.get(), pages.data(), pages.size(), kRights);
    *static_cast<ibv_mr**>(record) = region;
    return region != nullptr ? 0 : errno;
  }
  void unpin(Range /*pages*/, void* record) noexcept override {
    ibv_dereg_mr(*static_cast<ibv_mr**>(record));
  }

 private:
  std::unique_ptr<ibv_context, int (*)(ibv_context*)> context_;
  std::unique_ptr<ibv_pd, int (*)(ibv_pd*)> domain_;
};
#endif

// VGSAFE_BENCH_DEVICE names a verbs device, or is io_uring. Throws std::system_error.
inline RealPins real_pins() {
  const char* setting = std::getenv("VGSAFE_BENCH_DEVICE");
  const std::string wanted = setting != nullptr ? setting : "";
#ifdef WITH_VERBS
  const std::unique_ptr<ibv_device* [], void (*)(ibv_device**)> devices {
    ibv_get_device_list(nullptr), ibv_free_device_list
  };
  for (std::size_t index = 0; devices && devices[index] != nullptr; ++index) {
    const std::string name = devices[index]->name;
    if (wanted.empty() || wanted == name) {
      return {std::make_shared<VerbsRegistrar>(devices[index]), "verbs on " + name};
    }
  }
#endif
  if (!wanted.empty() && wanted != "io_uring") {
    throw std::system_error{ENODEV, std::generic_category(), "VGSAFE_BENCH_DEVICE"};
  }
  const auto ring = std::make_shared<RingRegistrar>();
  if (ring->error() != 0)
    throw std::system_error{ring->error(), std::generic_category(), "io_uring"};
  return {ring, "io_uring"};
}

}  // namespace vgsafe::bench
