// What the pool needs to know of the machine. `root` precedes each path. Nothing calls malloc.
#pragma once

#include <cstddef>

namespace vgsafe::pool {

// This rank's share of the memory: the machine's or its control group's, divided among the ranks
// on the node, and within the process's own limits.
std::size_t memory_share(const char* root = "") noexcept;

// Whether this process's threads may run on more than one NUMA node.
bool spans_numa_nodes(const char* root = "") noexcept;

unsigned current_numa_node() noexcept;

}  // namespace vgsafe::pool
