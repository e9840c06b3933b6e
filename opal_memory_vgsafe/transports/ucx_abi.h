// The little of UCX's public ABI that vgsafe needs, so that it builds without UCX.
// A unit test compares it with the headers of UCX.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>

namespace vgsafe::transports::ucx {

inline constexpr char kMemoryLibrary[] = "libucm.so.0";
inline constexpr char kTransportLibrary[] = "libuct.so.0";
inline constexpr char kProtocolLibrary[] = "libucp.so.0";

// Zero is success.
using Status = std::int8_t;

inline constexpr int kUnmappedEvent = 1 << 17;
inline constexpr int kRelocationHooks = 1;
inline constexpr int kPrintValues = 1;

// The start of ucm_global_opts, which holds the UCX_MEM_ variables.
struct MemoryOptions {
  int log_level;
  int events;
  int mmap_hook_mode;
  int malloc_hooks;
  int malloc_reloc;
};

using Handler = void(int event_type, void* event, void* argument);
using SetHandler = Status(int events, int priority, Handler* handler, void* argument);
using UnsetHandler = void(int events, Handler* handler, void* argument);
using ReportUnmapped = void(void* start, std::size_t size);

// The start of uct_component_attr_t.
struct Component {
  static constexpr std::uint64_t kName = 1;
  static constexpr std::uint64_t kDomainCount = 2;

  std::uint64_t fields;
  std::array<char, 16> name;
  unsigned domain_count;
};

using ListComponents = Status(void*** components, unsigned* count);
using ReleaseComponents = void(void** components);
using QueryComponent = Status(void* component, Component* answer);

using GetVersion = void(unsigned* major, unsigned* minor, unsigned* release);
using ReadConfig = Status(const char* prefix, const char* file, void** config);
using PrintConfig = void(const void* config, std::FILE* stream, const char* title, int flags);
using ReleaseConfig = void(void* config);

}  // namespace vgsafe::transports::ucx
