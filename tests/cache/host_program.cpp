// The program that hosts the cache works as it did before.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "fixtures.h"
#include "pool/pool.h"

namespace vgsafe::test {
namespace {

int own_userfaultfd() {
  const int descriptor = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  uffdio_api api{UFFD_API, 0, 0};
  BOOST_REQUIRE(ioctl(descriptor, UFFDIO_API, &api) == 0);
  return descriptor;
}

bool take(int descriptor, const Mapped& memory) {
  uffdio_register request{
      {reinterpret_cast<Address>(memory.data()), memory.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(descriptor, UFFDIO_REGISTER, &request) == 0;
}

std::ptrdiff_t entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator{folder}, {});
}

}  // namespace

BOOST_FIXTURE_TEST_CASE(mremap_works_after_a_part_was_cached, CountingCache) {
  char* block = map(4 * kMiB);
  use(block + kMiB, kMiB);
  void* larger = mremap(block, 4 * kMiB, 64 * kMiB, MREMAP_MAYMOVE);
  BOOST_REQUIRE(larger != MAP_FAILED);
  for (int round = 0; round < 3; ++round) use(larger, 64 * kMiB);
  BOOST_TEST(pins.made == 2U);
  munmap(larger, 64 * kMiB);
}

BOOST_FIXTURE_TEST_CASE(a_growing_heap_stays_a_few_mappings, CountingCache) {
  constexpr std::size_t kBlock = 100000;
  std::vector<std::vector<char>> blocks;
  blocks.reserve(1000);
  const std::size_t before = mapping_count();
  while (blocks.size() < 1000) use(blocks.emplace_back(kBlock, 1).data(), kBlock);
  BOOST_TEST(pins.held >= 1000U);
  BOOST_TEST(mapping_count() <= before + 60);
}

BOOST_AUTO_TEST_CASE(watched_mappings_are_capped) {
  const Setting setting{"max_mappings", "20"};
  CountingCache test;
  const std::size_t before = mapping_count();
  const std::string message = standard_error_of([&] {
    for (int step = 0; step < 1000; ++step) {
      char* fresh = map(page_size());
      *fresh = 1;
      test.use(fresh, 1);
    }
  });
  BOOST_TEST(mapping_count() <= before + 40);
  BOOST_TEST(counter("uncached_mapping_limit") >= 900U);
  BOOST_TEST(std::count(message.begin(), message.end(), '\n') == 1);
  BOOST_TEST(message.find("Raise memory_vgsafe_max_mappings") != message.npos);
}

BOOST_FIXTURE_TEST_CASE(a_child_reads_and_allocates_next_to_a_cached_buffer, RealCache) {
  const std::vector<char> before(100, 1);
  const std::vector<char> buffer(50000, 2);
  const std::vector<char> after(100, 3);
  BOOST_TEST(sends(buffer.data(), buffer.size()));
  BOOST_TEST(succeeds_in_child([&] {
    const std::vector<std::string> strings(1000, std::string(100, 'x'));
    return before[0] + buffer.front() + buffer.back() + after[0] == 8;
  }));
  BOOST_TEST(std::system("exit 0") == 0);
  BOOST_TEST(sends(buffer.data(), buffer.size()));
}

BOOST_FIXTURE_TEST_CASE(a_child_neither_uses_nor_ends_its_parents_pins, CountingCache) {
  const Mapped memory{kMiB};
  use(memory.data(), kMiB);
  const pid_t child = _Fork();
  if (child == 0) {
    for (int round = 0; round < 3; ++round) use(memory.data(), kMiB);
    _exit(pins.made == 4 && !Cache::evict_one() && pins.held == 1 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  BOOST_TEST(status == 0);
}

BOOST_AUTO_TEST_CASE(a_child_of_a_process_with_no_cache_left_starts_afresh) {
  void* owned = pool::allocate(kMiB, 1);
  CountingCache{}.use(owned, kMiB);
  BOOST_TEST(succeeds_in_child([owned] {
    CountingCache test;
    for (int round = 0; round < 3; ++round) test.use(owned, kMiB);
    madvise(owned, kMiB, MADV_DONTNEED);
    test.use(owned, kMiB);
    return test.pins.made == 2;
  }));
}

BOOST_AUTO_TEST_CASE(a_child_that_holds_the_descriptor_hangs_nothing) {
  std::optional<Mapped> memory{kMiB};
  pid_t child = 0;
  {
    CountingCache test;
    test.use(memory->data(), kMiB);
    child = _Fork();
    if (child == 0) {
      alarm(20);
      pause();
    }
  }
  memory.reset();
  BOOST_TEST(waitpid(child, nullptr, WNOHANG) == 0);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

BOOST_FIXTURE_TEST_CASE(closing_every_descriptor_stales_nothing, CountingCache) {
  const Mapped memory{kMiB};
  use(memory.data(), kMiB);
  closefrom(3);
  // Other files take its number.
  for (int count = 0; count < 100; ++count) open("/dev/null", O_RDONLY);
  madvise(memory.data(), kMiB, MADV_DONTNEED);
  use(memory.data(), kMiB);
  BOOST_TEST(pins.made == 2U);

  for (int round = 0; round < 10; ++round) use(memory.data(), kMiB);
  BOOST_TEST(pins.made == 3U);
  madvise(memory.data(), kMiB, MADV_DONTNEED);
  use(memory.data(), kMiB);
  BOOST_TEST(pins.made == 4U);
  for (int descriptor = 3; descriptor < 103; ++descriptor) BOOST_REQUIRE(close(descriptor) == 0);
}

BOOST_AUTO_TEST_CASE(the_watcher_keeps_no_file_open) {
  std::array<int, 2> ends{};
  BOOST_REQUIRE(pipe2(ends.data(), O_NONBLOCK) == 0);
  const CountingCache test;
  close(ends[1]);
  char byte = 0;
  BOOST_TEST(read(ends[0], &byte, 1) == 0);
}

BOOST_AUTO_TEST_CASE(the_last_cache_leaves_no_thread_descriptor_or_watch) {
  const Mapped memory{kMiB};
  const std::ptrdiff_t threads = entries("/proc/self/task");
  const std::ptrdiff_t descriptors = entries("/proc/self/fd");
  CountingCache{}.use(memory.data(), kMiB);
  BOOST_TEST(eventually([&] { return entries("/proc/self/task") == threads; }));
  BOOST_TEST(entries("/proc/self/fd") == descriptors);
  BOOST_TEST(take(own_userfaultfd(), memory));
}

BOOST_FIXTURE_TEST_CASE(memory_that_the_program_watches_is_not_cached, RealCache) {
  const Mapped memory{kMiB};
  BOOST_REQUIRE(take(own_userfaultfd(), memory));
  const std::string message = standard_error_of([&] { sends(memory.data(), kMiB); });
  BOOST_TEST(message.find("userfaultfd of its own") != message.npos);
  for (int round = 1; round <= 3; ++round) {
    std::memset(memory.data(), round, kMiB);
    BOOST_TEST(sends(memory.data(), kMiB));
    madvise(memory.data(), kMiB, MADV_DONTNEED);
  }
  BOOST_TEST(counter("uncached_taken") == 4U);
}

BOOST_FIXTURE_TEST_CASE(signals_stay_with_the_program, CountingCache) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  kill(getpid(), SIGUSR1);  // It would end the process in a thread that does not block it.
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  int taken = 0;
  BOOST_TEST((sigwait(&blocked, &taken) == 0 && taken == SIGUSR1));
}

BOOST_FIXTURE_TEST_CASE(a_signal_handler_may_release_watched_memory, CountingCache) {
  static const Mapped memory{kMiB};
  static std::atomic<int> handled{0};
  std::signal(SIGUSR2, [](int) {
    madvise(memory.data(), kMiB, MADV_DONTNEED);
    ++handled;
  });
  const pthread_t main_thread = pthread_self();
  const std::jthread sender{[main_thread](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pthread_kill(main_thread, SIGUSR2);
      std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
  }};
  int errors = 0;
  while (handled < 1000) errors += use(memory.data(), kMiB);
  BOOST_TEST((errors == 0 && pins.made > 1));
}

BOOST_AUTO_TEST_CASE(exit_with_a_live_cache_ends_the_process) {
  BOOST_TEST(succeeds_in_child([] {
    static const Mapped memory{kMiB};
    (new CountingCache)->use(memory.data(), kMiB);
    std::thread{[] {
      for (;;) madvise(memory.data(), kMiB, MADV_DONTNEED);
    }}.detach();
    std::exit(0);
    return false;
  }));
}

}  // namespace vgsafe::test
