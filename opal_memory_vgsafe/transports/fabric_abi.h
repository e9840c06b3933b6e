// The little of libfabric's stable ABI that vgsafe needs, so that it builds without libfabric.
// A unit test compares it with rdma/fi_ext.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vgsafe::transports::fabric {

constexpr std::uint32_t version(std::uint32_t major, std::uint32_t minor) noexcept {
  return major << 16 | minor;
}

inline constexpr std::size_t kMonitorClass = 23;

struct Object;
struct Monitor;

// The start of fi_ops.
struct ObjectCalls {
  std::size_t size;
  int (*close)(Object*);
  int (*bind)(Object*, Object*, std::uint64_t flags);
};

struct Object {
  std::size_t kind;
  void* context;
  ObjectCalls* calls;
};

struct MonitorCalls {
  std::size_t size;
  int (*start)(Monitor*);
  void (*stop)(Monitor*);
  int (*subscribe)(Monitor*, const void*, std::size_t);
  void (*unsubscribe)(Monitor*, const void*, std::size_t);
  bool (*valid)(Monitor*, const void*, std::size_t);
};

struct NotifyCalls {
  std::size_t size;
  void (*notify)(Monitor*, const void*, std::size_t);
};

struct Monitor {
  Object object;
  const MonitorCalls* ours;
  NotifyCalls* theirs;
};

using GetVersion = std::uint32_t();
using GetParameters = int(void** parameters, int* count);
using FreeParameters = void(void* parameters);
using Open = int(std::uint32_t version, const char* name, void* attributes, std::size_t size,
                 std::uint64_t flags, Object** object, void* context);

}  // namespace vgsafe::transports::fabric
