#pragma once

namespace vgsafe::mca::rcache {

// Makes vgsafe's cache the one that transports get, whichever host cache they ask for by name.
void take_over() noexcept;

}  // namespace vgsafe::mca::rcache
