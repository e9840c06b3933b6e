// Random steps against a model in which every page has a generation, raised at each release.
#include <mutex>
#include <random>

#include "fixtures.h"
#include "pool/pool.h"

namespace vgsafe::test {
namespace {

constexpr std::size_t kPages = 96;

class Model final : public Registrar {
 public:
  Model(char* memory, unsigned seed) : memory_{memory}, random_{seed} {}

  struct Record {
    Range pages;
    Access access;
    std::array<unsigned, kPages> generations;
  };

  std::size_t record_size() const noexcept override { return sizeof(Record); }

  int pin(Range pages, Access access, void* record) noexcept override {
    if (const std::size_t dice = below(20); dice < 3) return dice == 0 ? EIO : ENOMEM;
    *static_cast<Record*>(record) = {pages, access, generations_};
    ++held;
    return 0;
  }

  void unpin(Range /*pages*/, void* record) noexcept override {
    double_unpins += std::exchange(static_cast<Record*>(record)->access, 0) == 0 ? 1 : 0;
    --held;
  }

  void step(std::array<Cache*, 2> caches) {
    const std::size_t first = below(kPages);
    const std::size_t count = 1 + below(std::min<std::size_t>(kPages - first, 12));
    const std::size_t dice = below(100);
    if (dice < 70) {
      acquire(*caches[below(2)], first, count);
    } else if (dice < 82) {
      release_pages(first, count);
    } else if (dice < 85) {
      Cache::evict_one();
    }
    if (holds_.size() > below(6)) let_go(below(holds_.size()));
  }

  void let_go_of_all() {
    while (!holds_.empty()) let_go(0);
  }

  std::atomic<int> held{0};
  std::atomic<int> double_unpins{0};

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void acquire(Cache& cache, std::size_t first, std::size_t count) {
    const std::size_t skipped = below(page_size());
    const Range bytes =
        Range::of(memory_ + first * page_size() + skipped, count * page_size() - skipped);
    const auto access = static_cast<Access>(1 + below(7));
    const Cache::Acquired acquired = cache.acquire(bytes.data(), bytes.size(), access);
    if (acquired.error != 0) {
      BOOST_REQUIRE(acquired.record == nullptr &&
                    (acquired.error == EIO || acquired.error == ENOMEM));
      return;
    }
    const auto* record = static_cast<Record*>(acquired.record);
    BOOST_REQUIRE(record->pages.contains(bytes) && (record->access & access) == access);
    BOOST_REQUIRE(std::equal(&generations_[first], &generations_[first] + count,
                             &record->generations[first]));
    holds_.push_back(static_cast<Record*>(acquired.record));
  }

  void release_pages(std::size_t first, std::size_t count) {
    char* start = memory_ + first * page_size();
    const std::size_t size = count * page_size();
    const std::size_t how = below(8);
    if (how < 4) {
      BOOST_REQUIRE(madvise(start, size, MADV_DONTNEED) == 0);
    } else {
      const int kind = how == 7 && below(8) == 0 ? MAP_SHARED : MAP_PRIVATE;
      BOOST_REQUIRE(map(size, start, kind | MAP_ANONYMOUS | MAP_FIXED));
    }
    for (std::size_t page = first; page < first + count; ++page) ++generations_[page];
  }

  void let_go(std::size_t index) {
    BOOST_REQUIRE_MESSAGE(holds_[index]->access != 0, "unpinned while it was held");
    Cache::release(holds_[index]);
    holds_.erase(holds_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  char* memory_;
  std::mt19937 random_;
  std::array<unsigned, kPages> generations_{};
  std::vector<Record*> holds_;
};

void run_model(char* memory, unsigned seed) {
  BOOST_TEST_INFO_SCOPE("seed " << seed);
  const std::uint64_t hits = counter("hits");
  Model model{memory, seed};
  {
    Cache one{model};
    Cache other{model};
    for (int step = 0; step < 4000; ++step) model.step({&one, &other});
    model.let_go_of_all();
  }
  BOOST_TEST((model.held == 0 && model.double_unpins == 0 && counter("pinned_bytes") == 0U));
  BOOST_TEST(counter("hits") - hits > 100U);
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_steps_never_give_a_stale_region) {
  for (unsigned seed = 1; seed <= amount("VGSAFE_TEST_SEEDS", 6); ++seed) {
    const Setting setting{"max_regions", seed % 3 == 0 ? "12" : "unlimited"};
    if (seed % 2 == 0) {
      run_model(Mapped{kPages * page_size()}.data(), seed);
    } else {
      run_model(static_cast<char*>(pool::allocate(kPages * page_size(), 1)), seed);
    }
  }
}

}  // namespace vgsafe::test
