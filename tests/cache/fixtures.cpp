#define BOOST_TEST_MODULE cache
#include "fixtures.h"

#include <sys/wait.h>

#include <fstream>
#include <thread>

#include "cache/ring_registrar.h"
#include "verbs_pins.h"

namespace vgsafe::test {
namespace {

class RingPins final : public Pins {
 public:
  RingPins() {
    if (ring_.error() != 0) throw std::system_error{ring_.error(), std::generic_category()};
  }

 private:
  int really_pin(Range pages, void* record) override { return ring_.pin(pages, 0, record); }
  void really_unpin(Range pages, void* record) override { ring_.unpin(pages, record); }
  bool read_through(void* record, const char* start, std::size_t size, char* copy) override {
    return ring_.read_through(record, start, size, copy);
  }

  RingRegistrar ring_{1024};
};

}  // namespace

char* map(std::size_t size, void* address, int flags, int file) {
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, 0);
  return pages == MAP_FAILED ? nullptr : static_cast<char*>(pages);
}

Mapped::Mapped(std::size_t size)
    : data_{map(size + 2 * page_size(), nullptr, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) +
            page_size()},
      size_{size} {
  mprotect(data_ - page_size(), page_size(), PROT_NONE);
  mprotect(data_ + size_, page_size(), PROT_NONE);
}

Mapped::~Mapped() { munmap(data_ - page_size(), size_ + 2 * page_size()); }

std::unique_ptr<Pins> Pins::real() {
  if (std::getenv("VGSAFE_TEST_VERBS") != nullptr) return std::make_unique<VerbsPins>();
  return std::make_unique<RingPins>();
}

int Pins::pin(Range pages, Access access, void* record) noexcept {
  int error = before_pin ? before_pin(pages, access) : 0;
  if (error == 0) error = really_pin(pages, record);
  if (error != 0) return error;
  ++made;
  ++held;
  bytes_made += pages.size();
  bytes_held += pages.size();
  return 0;
}

void Pins::unpin(Range pages, void* record) noexcept {
  if (before_unpin) before_unpin();
  really_unpin(pages, record);
  bytes_held -= pages.size();
  --held;
}

bool Pins::delivers(void* record, const char* start, std::size_t size) {
  std::array<char, kLongestRead> copy;
  for (std::size_t done = 0; done < size; done += copy.size()) {
    const std::size_t part = std::min(size - done, copy.size());
    if (!read_through(record, start + done, part, copy.data())) {
      throw std::runtime_error{"cannot read through the pin"};
    }
    if (std::memcmp(copy.data(), start + done, part) != 0) return false;
  }
  return true;
}

int CountingCache::use(const void* start, std::size_t size, Access access) {
  const Cache::Acquired acquired = cache.acquire(start, size, access);
  if (acquired.error == 0) Cache::release(acquired.record);
  return acquired.error;
}

bool RealCache::sends(const char* start, std::size_t size) {
  const Cache::Acquired acquired = cache.acquire(start, size, 1);
  if (acquired.error != 0) throw std::system_error{acquired.error, std::generic_category()};
  const bool right = pins->delivers(acquired.record, start, size);
  Cache::release(acquired.record);
  return right;
}

Setting::Setting(std::string_view name, std::string_view value) {
  for (const auto list : {Cache::parameters(), watch::parameters()}) {
    for (Parameter* parameter : list) {
      if (parameter->spec().name == name) parameter_ = parameter;
    }
  }
  if (parameter_ != nullptr) before_ = parameter_->text();
  if (parameter_ == nullptr || !parameter_->set(value)) throw std::invalid_argument{"setting"};
}

Setting::~Setting() { std::ignore = parameter_->set(before_.data()); }

std::uint64_t counter(std::string_view name) {
  for (const Counter* candidate : Cache::counters()) {
    if (candidate->name == name) return candidate->value();
  }
  throw std::invalid_argument{"counter"};
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 10000 && !condition(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return condition();
}

std::string standard_error_of(const std::function<void()>& work) {
  const int saved = dup(STDERR_FILENO);
  const int capture = memfd_create("stderr", 0);
  dup2(capture, STDERR_FILENO);
  work();
  dup2(saved, STDERR_FILENO);
  std::string text(static_cast<std::size_t>(lseek(capture, 0, SEEK_END)), '\0');
  std::ignore = pread(capture, text.data(), text.size(), 0);
  close(capture);
  close(saved);
  return text;
}

bool succeeds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, SIG_DFL);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * page_size();
}

std::size_t mapping_count() {
  std::ifstream maps{"/proc/self/maps"};
  return static_cast<std::size_t>(std::count(std::istreambuf_iterator<char>{maps}, {}, '\n'));
}

std::size_t amount(const char* variable, std::size_t usual) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoul(text) : usual;
}

}  // namespace vgsafe::test
