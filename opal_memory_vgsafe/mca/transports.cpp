#include "mca/transports.h"

namespace vgsafe::mca::transports {

std::span<Parameter* const> parameters() noexcept { return {}; }
std::span<Counter* const> counters() noexcept { return {}; }

void open() noexcept {}
void initialized() noexcept {}
void finalizing() noexcept {}
void close() noexcept {}

}  // namespace vgsafe::mca::transports
