#pragma once

#include <sys/mman.h>

#include <boost/test/unit_test.hpp>
#include <csignal>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cache/cache.h"

namespace vgsafe::test {

inline constexpr std::size_t kMiB = 1 << 20;

// Null on failure.
char* map(std::size_t size, void* address = nullptr, int flags = MAP_PRIVATE | MAP_ANONYMOUS,
          int file = -1);

// A mapping of its own, between two inaccessible pages.
class Mapped {
 public:
  explicit Mapped(std::size_t size);
  Mapped(const Mapped&) = delete;
  Mapped& operator=(const Mapped&) = delete;
  ~Mapped();

  char* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  char* data_;
  std::size_t size_;
};

// Counts what it registers. By itself it pins nothing.
class Pins : public Registrar {
 public:
  static constexpr std::size_t kLongestRead = 64 << 10;

  // io_uring fixed buffers; or verbs, where VGSAFE_TEST_VERBS is set.
  static std::unique_ptr<Pins> real();
  virtual ~Pins() = default;

  std::size_t record_size() const noexcept override { return sizeof(void*); }
  int pin(Range pages, Access access, void* record) noexcept final;
  void unpin(Range pages, void* record) noexcept final;

  // Whether the pin behind `record` delivers the bytes that are at `start` now.
  bool delivers(void* record, const char* start, std::size_t size);

  std::atomic<std::size_t> made{0};
  std::atomic<std::size_t> held{0};
  std::atomic<std::size_t> bytes_made{0};
  std::atomic<std::size_t> bytes_held{0};
  // May return an error in place of the pin.
  std::function<int(Range, Access)> before_pin;
  std::function<void()> before_unpin;

 private:
  virtual int really_pin(Range /*pages*/, void* /*record*/) { return 0; }
  virtual void really_unpin(Range /*pages*/, void* /*record*/) {}
  virtual bool read_through(void* /*record*/, const char* /*start*/, std::size_t /*size*/,
                            char* /*copy*/) {
    return false;
  }
};

struct CountingCache {
  // Registers and deregisters. Returns the error.
  int use(const void* start, std::size_t size, Access access = 1);

  Pins pins;
  Cache cache{pins};
};

struct RealCache {
  // Whether a transfer from this buffer would carry its bytes.
  bool sends(const char* start, std::size_t size);

  std::unique_ptr<Pins> pins = Pins::real();
  Cache cache{*pins};
};

// Sets a parameter of the cache or the watcher while it lives.
class Setting {
 public:
  Setting(std::string_view name, std::string_view value);
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting();

 private:
  Parameter* parameter_ = nullptr;
  Parameter::Text before_{};
};

std::uint64_t counter(std::string_view name);
// False if it has not come true within ten seconds.
bool eventually(const std::function<bool()>& condition);
std::string standard_error_of(const std::function<void()>& work);
// Whether `work` returns true in a forked child.
bool succeeds_in_child(const std::function<bool()>& work);
std::size_t resident_bytes();
std::size_t mapping_count();
// The environment variable, or `usual`.
std::size_t amount(const char* variable, std::size_t usual);

}  // namespace vgsafe::test
