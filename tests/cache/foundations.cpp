#include <fcntl.h>

#include <bitset>
#include <filesystem>
#include <random>

#include "fixtures.h"
#include "os/range_set.h"
#include "watch/mappings.h"

namespace vgsafe::test {

BOOST_AUTO_TEST_CASE(range_set_matches_a_bitmap) {
  constexpr Address kSize = 128;
  MetadataMemory memory;
  RangeSet set{memory};
  std::bitset<kSize> model;
  std::mt19937 random{1};
  for (int step = 0; step < 5000; ++step) {
    const Address begin = random() % kSize;
    const Range range{begin, std::min(kSize, begin + 1 + random() % 20)};
    bool all = true;
    bool any = false;
    for (Address at = range.begin; at < range.end; ++at) {
      all &= model[at];
      any |= model[at];
    }
    BOOST_REQUIRE(set.pieces_holding(range).contains(range) == all);
    BOOST_REQUIRE(set.overlaps(range) == any);

    const auto action = random() % 3;
    if (action == 0) set.remove(range);
    if (action == 1) BOOST_REQUIRE(set.add(range).contains(range));
    if (action == 2) set.add_separately(range);
    for (Address at = range.begin; at < range.end; ++at) model[at] = action != 0;
    for (Address at = 0; at < kSize; ++at) BOOST_REQUIRE(set.piece_at(at).empty() != model[at]);
  }
}

BOOST_AUTO_TEST_CASE(region_index_matches_an_ordered_map) {
  struct alignas(Region::kAlignment) Aligned {
    Region region;
  };
  std::mt19937_64 random{3};
  // From one crowded leaf to the whole address space, and from a nearly empty index to a full one.
  for (const auto& [count, least_shift] : {std::pair{3, 1}, {90, 45}, {600, 17}, {3000, 1}}) {
    std::vector<Aligned> regions(count);
    std::map<Address, Region*> model;
    RegionIndex index;
    for (int step = 0; step < 30000; ++step) {
      Region& region = regions[random() % regions.size()].region;
      const unsigned shift = step < 100 ? 45 : least_shift + random() % (47 - least_shift);
      const Address address = random() >> shift;
      const RegionIndex::Entry found = index.first_ending_after(address);
      const auto expected = model.upper_bound(address);
      BOOST_REQUIRE(found.region == (expected == model.end() ? nullptr : expected->second));
      BOOST_REQUIRE(found.pages == (found.region != nullptr ? found.region->pages() : Range{}));

      const Address end = align_up(address + 1, 4096);
      if (const auto listed = model.find(region.pages().end);
          listed != model.end() && listed->second == &region) {
        index.erase(region);
        model.erase(listed);
      } else if (model.emplace(end, &region).second) {
        region.reset(nullptr, {end - std::min<Address>(end, (1 + random() % 5000) << 12), end}, 0);
        index.insert(region);
      }
      BOOST_REQUIRE(index.size() == model.size());
    }
  }
}

BOOST_AUTO_TEST_CASE(sizes_take_the_usual_suffixes) {
  Parameter size{{"size", "", Parameter::Kind::bytes, 0, 1, std::uint64_t{1} << 40, "auto"}};
  const std::pair<const char*, std::uint64_t> cases[] = {
      {"17", 17},        {"17B", 17},         {"4k", 4 << 10},    {"4K", 4 << 10},
      {"3m", 3 << 20},   {"3MB", 3 << 20},    {"3MiB", 3 << 20},  {"3 mib", 3 << 20},
      {"1g\r", 1 << 30}, {"\"1G\"", 1 << 30}, {"1t", 1ULL << 40}, {"AUTO", Parameter::kWord}};
  for (const auto& [text, value] : cases) {
    BOOST_TEST((size.set(text) && size.value() == value), text);
  }
}

BOOST_AUTO_TEST_CASE(a_bad_value_is_refused_with_name_and_range) {
  Parameter size{{"size", "", Parameter::Kind::bytes, 7, 1, std::uint64_t{1} << 40, "auto"}};
  for (const char* text : {"", "0", "-1", "2T", "1.5G", "12x", "4kk", "G", "99999999999999999999",
                           "17179869185G", "%s%n"}) {
    const std::string message = standard_error_of([&] { BOOST_TEST(!size.set(text)); });
    BOOST_TEST(message.find("memory_vgsafe_size is \"" + std::string{text} + "\"") != message.npos);
    BOOST_TEST(message.find("from 1 to 1T, or auto") != message.npos);
    BOOST_TEST(size.value() == 7U);
  }
}

BOOST_AUTO_TEST_CASE(a_reader_that_falls_behind_loses_everything) {
  ReleaseLog& log = ReleaseLog::instance();
  ReleaseLog::Position position = log.end();
  std::vector<Range> seen;
  const auto note = [&](Release release) { seen.push_back(release.range); };
  log.announce({{4096, 8192}, Release::Kind::discarded});
  log.catch_up(position, note);
  BOOST_TEST((seen == std::vector{Range{4096, 8192}}));

  for (int count = 0; count < 100000; ++count) log.announce({{0, 4096}, Release::Kind::discarded});
  log.catch_up(position, note);
  BOOST_TEST((seen.size() == 2 && seen.back() == Range::everything()));
}

BOOST_AUTO_TEST_CASE(mappings_are_told_apart_past_a_long_file_name) {
  std::string top = std::filesystem::temp_directory_path() / "vgsafe-XXXXXX";
  std::filesystem::path folder = mkdtemp(top.data());
  for (int depth = 0; depth < 15; ++depth) folder /= std::string(200, 'f');
  std::filesystem::create_directories(folder);
  const int file = open((folder / "0-f rw-p 0 00:00 0").c_str(), O_RDWR | O_CREAT, 0600);
  const std::size_t page = page_size();
  const Mapped pages{3 * page};
  BOOST_REQUIRE(map(page, pages.data(), MAP_PRIVATE | MAP_FIXED, file));
  BOOST_REQUIRE(map(page, pages.data() + 2 * page, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED));

  watch::MappingReader reader;
  for (std::size_t index = 0; index < 3; ++index) {
    const Range expected = Range::of(pages.data() + index * page, page);
    const watch::Mapping mapping = reader.from(expected.begin);
    BOOST_TEST((mapping.range == expected));
    BOOST_TEST(mapping.private_anonymous == (index == 1));
  }
  close(file);
  std::filesystem::remove_all(top);
}

}  // namespace vgsafe::test
