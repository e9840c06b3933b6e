// The C++ API, with a registrar that only counts.
//   c++ -std=c++17 containers.cpp $(pkg-config --cflags --libs vgsafe)
#include <atomic>
#include <iostream>
#include <vector>
#include <vgsafe/vgsafe.hpp>

namespace {

std::atomic<int> pins{0};

int pin(void* /*context*/, void* start, std::size_t /*size*/, unsigned /*access*/, void** handle) {
  ++pins;
  *handle = start;
  return 0;
}

void unpin(void* /*context*/, void* /*handle*/) {}

}  // namespace

int main() try {
  const vgsafe_registrar registrar{pin, unpin, nullptr};
  const vgsafe::RegistrationCache cache{vgsafe_cache_create(&registrar)};

  for (int step = 0; step < 100; ++step) {
    const std::vector<double, vgsafe::Allocator<double>> field(100'000, step);
    const std::pmr::vector<int> halo(50'000, step, vgsafe::memory_resource());

    const vgsafe::Registration first =
        cache.acquire(field.data(), field.size() * sizeof(double), 0);
    const vgsafe::Registration second = cache.acquire(halo.data(), halo.size() * sizeof(int), 0);
    // The device would use first.handle() and second.handle() here.
  }
  std::cout << "200 buffers needed " << pins << " pins\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
