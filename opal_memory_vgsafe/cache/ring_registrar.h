#pragma once

#include <liburing.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <numeric>
#include <vector>

#include "cache/registrar.h"

namespace vgsafe {

// Real pins with no network card: io_uring fixed buffers, which the kernel pins as it does a verbs
// registration, and counts against RLIMIT_MEMLOCK. A pin holds at most 1 GiB, and must be writable.
// For the self-test, the tests and the benchmarks, which link $(URING_LIBS). Thread-safe.
class RingRegistrar final : public Registrar {
 public:
  explicit RingRegistrar(unsigned most_pins = 16384) : most_pins_{most_pins}, free_(most_pins) {
    std::iota(free_.rbegin(), free_.rend(), 0U);
    error_ = -io_uring_queue_init(1, &ring_, 0);
    has_ring_ = error_ == 0;
    const std::vector<iovec> empty(most_pins);
    if (has_ring_)
      error_ = -io_uring_register_buffers_tags(&ring_, empty.data(), nullptr, most_pins);
  }
  RingRegistrar(const RingRegistrar&) = delete;
  RingRegistrar& operator=(const RingRegistrar&) = delete;
  ~RingRegistrar() {
    if (has_ring_) io_uring_queue_exit(&ring_);
    close(wire_);
  }

  // 0, or the errno value that says why io_uring cannot be used.
  int error() const noexcept { return error_; }

  std::size_t record_size() const noexcept override { return sizeof(unsigned); }

  int pin(Range pages, Access /*access*/, void* record) noexcept override {
    const std::lock_guard lock{mutex_};
    if (free_.empty()) return ENOMEM;
    if (const int error = set_slot(free_.back(), pages); error != 0) return error;
    *static_cast<unsigned*>(record) = free_.back();
    free_.pop_back();
    ++pins_made_;
    bytes_pinned_ += pages.size();
    return 0;
  }

  void unpin(Range /*pages*/, void* record) noexcept override {
    const std::lock_guard lock{mutex_};
    free_.push_back(*static_cast<unsigned*>(record));
    set_slot(free_.back(), {});
  }

  // Copies out the bytes that the pin holds for `start`, as a network card would.
  [[nodiscard]] bool read_through(const void* record, const void* start, std::size_t size,
                                  void* copy) noexcept {
    const std::lock_guard lock{mutex_};
    io_uring_prep_write_fixed(io_uring_get_sqe(&ring_), wire_, start, static_cast<unsigned>(size),
                              0, *static_cast<const int*>(record));
    io_uring_submit(&ring_);
    io_uring_cqe* completion = nullptr;
    int status = 0;
    while ((status = io_uring_wait_cqe(&ring_, &completion)) == -EINTR) {
    }
    if (status != 0) return false;
    const int written = completion->res;
    io_uring_cqe_seen(&ring_, completion);
    return written == static_cast<int>(size) && pread(wire_, copy, size, 0) == written;
  }

  // Over its whole life.
  std::uint64_t pins_made() const noexcept { return pins_made_; }
  std::uint64_t bytes_pinned() const noexcept { return bytes_pinned_; }

  std::size_t pins_held() noexcept {
    const std::lock_guard lock{mutex_};
    return most_pins_ - free_.size();
  }

 private:
  int set_slot(unsigned slot, Range pages) noexcept {
    const iovec buffer{pages.data(), pages.size()};
    const int result = io_uring_register_buffers_update_tag(&ring_, slot, &buffer, nullptr, 1);
    return result < 0 ? -result : 0;
  }

  std::mutex mutex_;
  io_uring ring_{};
  int wire_ = memfd_create("vgsafe-wire", MFD_CLOEXEC);
  int error_ = 0;
  bool has_ring_ = false;
  unsigned most_pins_;
  std::vector<unsigned> free_;
  std::atomic<std::uint64_t> pins_made_{0};
  std::atomic<std::uint64_t> bytes_pinned_{0};
};

}  // namespace vgsafe
