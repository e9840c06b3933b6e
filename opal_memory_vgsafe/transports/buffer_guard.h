#pragma once

#include "os/metadata_memory.h"
#include "os/range_set.h"
#include "transports/release_relay.h"

namespace vgsafe::transports {

// Protects a cache that does not say what it keeps, as UCX's does not. Every buffer must pass
// through prepare() on its way there.
class BufferGuard final : public ReleaseRelay {
 public:
  // Makes the cache forget what overlaps these bytes.
  using Forget = void (*)(void* start, std::size_t size);

  explicit BufferGuard(Forget forget) noexcept;

  // Afterwards the cache has no stale entry for `bytes`.
  void prepare(Range bytes) noexcept;

 private:
  struct Hint;

  void released(Range range) noexcept override;
  void prove(Range pages, Hint& hint) noexcept;
  void forget_unproven(Range range) noexcept;

  Forget forget_;
  MetadataMemory memory_;
  // Watched pages for which every entry was made after the watch began and after the last release.
  RangeSet proven_{memory_};
};

}  // namespace vgsafe::transports
