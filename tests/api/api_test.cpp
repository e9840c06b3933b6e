#define BOOST_TEST_MODULE api
#define BOOST_TEST_DYN_LINK
#include <sys/mman.h>

#include <boost/test/unit_test.hpp>
#include <cstring>
#include <vector>
#include <vgsafe/vgsafe.hpp>

#include "cache/ring_registrar.h"

namespace {

constexpr std::size_t kSize = 256 << 10;

// Real pins, behind the public registrar.
struct Pins {
  static int pin(void* self, void* start, std::size_t size, unsigned access, void** handle) {
    auto slot = std::make_unique<unsigned>();
    const int error =
        static_cast<Pins*>(self)->ring.pin(vgsafe::Range::of(start, size), access, slot.get());
    if (error == 0) *handle = slot.release();
    return error;
  }
  static void unpin(void* self, void* handle) {
    static_cast<Pins*>(self)->ring.unpin({}, handle);
    delete static_cast<unsigned*>(handle);
  }

  bool skipped() const {
    if (ring.error() != 0) BOOST_TEST_MESSAGE("skipped: io_uring: " << strerror(ring.error()));
    return ring.error() != 0;
  }
  // What a device would read from the start of the buffer.
  char device_reads(const void* buffer) {
    char byte = 0;
    BOOST_REQUIRE(ring.read_through(cache.acquire(buffer, kSize, 1).handle(), buffer, 1, &byte));
    return byte;
  }

  vgsafe::RingRegistrar ring{64};
  vgsafe_registrar registrar{pin, unpin, this};
  vgsafe::RegistrationCache cache{vgsafe_cache_create(&registrar)};
};

}  // namespace

BOOST_AUTO_TEST_CASE(blocks_have_their_size_and_alignment) {
  for (const std::size_t size : {std::size_t{0}, std::size_t{100}, kSize + 1}) {
    for (std::size_t alignment = 1; alignment <= 1 << 22; alignment *= 2) {
      void* block = vgsafe_aligned_alloc(alignment, size);
      BOOST_REQUIRE(block != nullptr);
      BOOST_TEST(reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
      BOOST_TEST(vgsafe_owns(block) == (size > kSize ? 1 : 0));
      vgsafe_free(std::memset(block, 1, size));
    }
  }
  vgsafe_free(nullptr);
}

BOOST_AUTO_TEST_CASE(bad_requests_name_their_cause) {
  BOOST_TEST((vgsafe_alloc(SIZE_MAX) == nullptr && errno == ENOMEM));
  BOOST_TEST((vgsafe_aligned_alloc(48, 100) == nullptr && errno == EINVAL));
  BOOST_TEST((vgsafe_aligned_alloc(64, SIZE_MAX / 8) == nullptr && errno == ENOMEM));
  BOOST_TEST((vgsafe_cache_create(nullptr) == nullptr && errno == EINVAL));
  BOOST_CHECK_THROW(vgsafe::RegistrationCache{vgsafe_cache_create(nullptr)}, std::system_error);
  BOOST_CHECK_THROW(std::ignore = vgsafe::Allocator<int>{}.allocate(SIZE_MAX / 2), std::bad_alloc);
  BOOST_CHECK_THROW(std::ignore = vgsafe::Allocator<int>{}.allocate(SIZE_MAX / 64), std::bad_alloc);
  std::uint64_t value = 0;
  BOOST_TEST(vgsafe_counter("hit", &value) == ENOENT);
}

BOOST_FIXTURE_TEST_CASE(bad_ranges_and_settings_are_refused, Pins) {
  if (skipped()) return;
  vgsafe_registration held{this, this};
  BOOST_TEST(vgsafe_register(cache.get(), this, 0, 0, &held) == EINVAL);
  BOOST_TEST((held.handle == nullptr && held.internal == nullptr));
  BOOST_TEST(vgsafe_register(cache.get(), this, SIZE_MAX, 0, &held) == EINVAL);
  BOOST_TEST(vgsafe_register(cache.get(), nullptr, 1, 0, &held) != 0);
  vgsafe_release(&held);
  setenv("OMPI_MCA_memory_vgsafe_max_pinned", "lots", 1);
  BOOST_TEST((vgsafe_cache_create(&registrar) == nullptr && errno == EINVAL));
}

BOOST_FIXTURE_TEST_CASE(a_freed_block_stays_pinned_until_it_is_trimmed, Pins) {
  if (skipped()) return;
  for (char round = 1; round <= 20; ++round) {
    void* buffer = std::memset(vgsafe_alloc(kSize), round, kSize);
    BOOST_TEST(device_reads(buffer) == round);
    vgsafe_free(buffer);
    if (round == 10) vgsafe_trim();
  }
  BOOST_TEST(ring.pins_made() == 2);
  std::uint64_t retained = 0;
  BOOST_TEST((vgsafe_counter("retained_bytes", &retained) == 0 && retained == kSize));
}

BOOST_FIXTURE_TEST_CASE(other_memory_is_never_stale, Pins) {
  if (skipped()) return;
  for (char round = 1; round <= 20; ++round) {
    void* buffer = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    BOOST_TEST(device_reads(std::memset(buffer, round, kSize)) == round);
    munmap(buffer, kSize);
  }
}

BOOST_FIXTURE_TEST_CASE(a_registration_has_one_owner, Pins) {
  if (skipped()) return;
  // A shared mapping is not cached, so its pin ends with its use.
  void* buffer = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  vgsafe::Registration outer;
  {
    vgsafe::Registration inner = cache.acquire(buffer, kSize, 1);
    outer = std::move(inner);
  }
  BOOST_TEST((static_cast<bool>(outer) && ring.pins_held() == 1));
  outer = {};
  BOOST_TEST((!outer && ring.pins_held() == 0));
}

BOOST_AUTO_TEST_CASE(containers_get_owned_and_aligned_memory) {
  struct alignas(256) Cell {
    char byte;
  };
  std::vector<Cell, vgsafe::Allocator<Cell>> cells(1);
  BOOST_TEST(reinterpret_cast<std::uintptr_t>(cells.data()) % alignof(Cell) == 0);
  cells.resize(kSize);
  BOOST_TEST(vgsafe_owns(cells.data()) == 1);
  const std::pmr::vector<char> bytes(kSize, vgsafe::memory_resource());
  BOOST_TEST(vgsafe_owns(bytes.data()) == 1);
  BOOST_TEST(vgsafe::memory_resource()->is_equal(vgsafe::MemoryResource{}));
  BOOST_TEST(!vgsafe::memory_resource()->is_equal(*std::pmr::new_delete_resource()));
}
