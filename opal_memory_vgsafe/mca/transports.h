// Protects the transports that keep a cache of their own.
#pragma once

#include <span>

#include "os/counters.h"
#include "os/settings.h"

namespace vgsafe::mca::transports {

std::span<Parameter* const> parameters() noexcept;
std::span<Counter* const> counters() noexcept;

void open() noexcept;
void close() noexcept;

}  // namespace vgsafe::mca::transports
