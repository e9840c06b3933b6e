#include "mca/tools.h"

namespace vgsafe::mca::tools {

std::span<Parameter* const> parameters() noexcept { return {}; }
void register_parameters() noexcept {}

void open() noexcept {}
void initialized() noexcept {}
void finalizing() noexcept {}
void close() noexcept {}

}  // namespace vgsafe::mca::tools
