// Serves as libfabric's memory monitor, so that its cache keeps only what the watcher can prove.
#pragma once

#include "transports/release_relay.h"

namespace vgsafe::transports::fabric {

// Call it before a domain is opened. False, after a message, if the cache would be unsafe.
[[nodiscard]] bool protect() noexcept;

// Null unless libfabric has the monitor.
ReleaseRelay* relay() noexcept;

// Call it after Open MPI has closed its domains.
void withdraw() noexcept;

}  // namespace vgsafe::transports::fabric
