// The kinds of bug that vgsafe reports.
#pragma once

#include <array>
#include <cstdint>

// Identifier, the name that users know, and the words of the report.
#define VGSAFE_CHECKS(X)                                                                          \
  X(send_modified, "send-modified", "a send buffer was written before its operation completed")   \
  X(send_freed, "send-freed", "a send buffer was freed before its operation completed")           \
  X(recv_access, "recv-access", "a receive buffer is sent before its operation completed")        \
  X(recv_freed, "recv-freed", "a receive buffer was freed before its operation completed")        \
  X(recv_overlap, "recv-overlap", "this receive buffer overlaps that of a pending operation")     \
  X(send_uninit, "send-uninit", "the data to be sent is uninitialised")                           \
  X(send_count, "send-count", "the send buffer is smaller than its count or no longer exists")    \
  X(recv_count, "recv-count", "the receive buffer is smaller than its count or no longer exists") \
  X(window_overflow, "window-overflow", "something was written past the end of a window")         \
  X(window_memory, "window-memory", "window memory is checked like heap memory")                  \
  X(alloc_mismatch, "alloc-mismatch", "MPI_Alloc_mem and MPI_Free_mem go only with each other")   \
  X(request_leak, "request-leak", "a request was never completed or freed")                       \
  X(comm_leak, "comm-leak", "a communicator was never freed")                                     \
  X(datatype_leak, "datatype-leak", "a datatype was never freed")                                 \
  X(group_leak, "group-leak", "a group was never freed")                                          \
  X(window_leak, "window-leak", "a window was never freed")                                       \
  X(file_leak, "file-leak", "a file was never closed")                                            \
  X(op_leak, "op-leak", "an operator was never freed")                                            \
  X(info_leak, "info-leak", "an info object was never freed")

namespace vgsafe::mpicheck {

#define VGSAFE_CHECK_IDENTIFIER(identifier, name, words) identifier,
enum class Check : std::uint8_t { VGSAFE_CHECKS(VGSAFE_CHECK_IDENTIFIER) };

#define VGSAFE_CHECK_NAME(identifier, name, words) name,
inline constexpr std::array kCheckNames{VGSAFE_CHECKS(VGSAFE_CHECK_NAME)};

using CheckSet = std::uint32_t;
constexpr CheckSet only(Check check) noexcept { return CheckSet{1} << static_cast<int>(check); }
inline constexpr CheckSet kAllChecks = (CheckSet{1} << kCheckNames.size()) - 1;

}  // namespace vgsafe::mpicheck
