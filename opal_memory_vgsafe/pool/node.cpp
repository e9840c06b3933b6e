#include "pool/node.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "os/range.h"

namespace vgsafe::pool {
namespace {

using Buffer = std::array<char, 2048>;

// Empty if the file is missing.
__attribute__((format(printf, 2, 3))) std::string_view read_file(Buffer& buffer, const char* path,
                                                                 ...) noexcept {
  va_list arguments;
  va_start(arguments, path);
  std::vsnprintf(buffer.data(), buffer.size(), path, arguments);
  va_end(arguments);
  const int file = open(buffer.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::size_t leading_number(std::string_view text, std::size_t otherwise) noexcept {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

// Removes and returns the text up to `separator`.
std::string_view take_field(std::string_view& text, char separator) noexcept {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// A batch system puts the limit on the job, some levels above the process's own group.
std::size_t least_limit(const char* root, const char* mount, std::string_view group,
                        const char* file) noexcept {
  std::size_t least = SIZE_MAX;
  for (Buffer buffer;; group = group.substr(0, group.rfind('/'))) {
    const std::string_view limit = read_file(buffer, "%s/sys/fs/cgroup%s%.*s/%s", root, mount,
                                             static_cast<int>(group.size()), group.data(), file);
    least = std::min(least, leading_number(limit, SIZE_MAX));
    if (!group.starts_with('/')) return least;
  }
}

std::size_t control_group_limit(const char* root) noexcept {
  std::size_t least = SIZE_MAX;
  Buffer buffer;
  for (std::string_view lines = read_file(buffer, "%s/proc/self/cgroup", root); !lines.empty();) {
    std::string_view group = take_field(lines, '\n');
    take_field(group, ':');
    const std::string_view controllers = take_field(group, ':');
    if (controllers.empty()) {
      least = std::min({least, least_limit(root, "", group, "memory.max"),
                        least_limit(root, "", group, "memory.high")});
    } else if (controllers == "memory") {
      least = std::min(least, least_limit(root, "/memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

std::size_t ranks_on_node() noexcept {
  // Slurm writes "36(x2),35", with the fullest nodes first.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const char* ranks = std::getenv(name)) {
      return std::max<std::size_t>(leading_number(ranks, 1), 1);
    }
  }
  return 1;
}

}  // namespace

std::size_t memory_share(const char* root) noexcept {
  const std::size_t installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
  std::size_t share = std::min(installed, control_group_limit(root)) / ranks_on_node();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) share = std::min<rlim_t>(share, limit.rlim_cur);
  }
  return share;
}

bool spans_numa_nodes(const char* root) noexcept {
  Buffer buffer;
  const std::string_view nodes = read_file(buffer, "%s/sys/devices/system/node/online", root);
  if (nodes.find_first_of(",-") == std::string_view::npos) return false;
  // OpenMP may already have narrowed this thread to the first of its places.
  if (std::getenv("OMP_PROC_BIND") != nullptr || std::getenv("OMP_PLACES") != nullptr) return true;

  cpu_set_t elsewhere;
  if (sched_getaffinity(0, sizeof elsewhere, &elsewhere) != 0) return true;
  for (std::string_view list = read_file(buffer, "%s/sys/devices/system/node/node%u/cpulist", root,
                                         current_numa_node());
       !list.empty();) {
    std::string_view span = take_field(list, ',');
    const std::size_t first = leading_number(take_field(span, '-'), CPU_SETSIZE);
    const std::size_t last = leading_number(span, first);
    for (std::size_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) CPU_CLR(cpu, &elsewhere);
  }
  return CPU_COUNT(&elsewhere) != 0;
}

unsigned current_numa_node() noexcept {
  unsigned node = 0;
  getcpu(nullptr, &node);
  return node;
}

}  // namespace vgsafe::pool
