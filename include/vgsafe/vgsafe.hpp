// vgsafe/vgsafe.h for C++17 and later.
#ifndef VGSAFE_VGSAFE_HPP
#define VGSAFE_VGSAFE_HPP

#include <vgsafe/vgsafe.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <new>
#include <system_error>
#include <utility>

namespace vgsafe {
inline namespace v1 {

// Memory from vgsafe_aligned_alloc. All of these are equal.
class MemoryResource final : public std::pmr::memory_resource {
 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    void* block = vgsafe_aligned_alloc(alignment, size);
    if (block == nullptr) throw std::bad_alloc{};
    return block;
  }
  void do_deallocate(void* block, std::size_t, std::size_t) override { vgsafe_free(block); }
  bool do_is_equal(const memory_resource& other) const noexcept override {
    return dynamic_cast<const MemoryResource*>(&other) != nullptr;
  }
};

// Never destroyed, so static containers may use it.
inline std::pmr::memory_resource* memory_resource() noexcept {
  alignas(MemoryResource) static std::byte storage[sizeof(MemoryResource)];
  static auto* const resource = new (storage) MemoryResource;
  return resource;
}

template <typename T>
struct Allocator {
  using value_type = T;

  Allocator() noexcept = default;
  template <typename Other>
  constexpr Allocator(const Allocator<Other>&) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length{};
    return static_cast<T*>(MemoryResource{}.allocate(count * sizeof(T), alignof(T)));
  }
  void deallocate(T* block, std::size_t) noexcept { vgsafe_free(block); }

  template <typename Other>
  constexpr bool operator==(const Allocator<Other>&) const noexcept {
    return true;
  }
  template <typename Other>
  constexpr bool operator!=(const Allocator<Other>&) const noexcept {
    return false;
  }
};

// One use of a registration. It must not outlive its cache or its memory.
class [[nodiscard]] Registration {
 public:
  Registration() noexcept = default;
  // Throws std::system_error.
  Registration(vgsafe_cache* cache, const void* start, std::size_t size, unsigned access) {
    if (const int error = vgsafe_register(cache, start, size, access, &held_)) {
      throw std::system_error{error, std::generic_category(), "vgsafe_register"};
    }
  }
  Registration(Registration&& other) noexcept : held_{std::exchange(other.held_, {})} {}
  Registration& operator=(Registration other) noexcept {
    std::swap(held_, other.held_);
    return *this;
  }
  ~Registration() { vgsafe_release(&held_); }

  explicit operator bool() const noexcept { return held_.handle != nullptr; }
  // With vgsafe/verbs.h, handle<ibv_mr>().
  template <typename Handle = void>
  Handle* handle() const noexcept {
    return static_cast<Handle*>(held_.handle);
  }

 private:
  vgsafe_registration held_{};
};

// Owns a cache.
class RegistrationCache {
 public:
  // Takes the result of vgsafe_cache_create or vgsafe_verbs_cache_create, and throws
  // std::system_error if that failed.
  explicit RegistrationCache(vgsafe_cache* created) : cache_{created, vgsafe_cache_destroy} {
    if (!cache_) throw std::system_error{errno, std::generic_category(), "vgsafe_cache_create"};
  }

  Registration acquire(const void* start, std::size_t size, unsigned access) const {
    return {get(), start, size, access};
  }
  vgsafe_cache* get() const noexcept { return cache_.get(); }

 private:
  std::unique_ptr<vgsafe_cache, void (*)(vgsafe_cache*)> cache_;
};

}  // namespace v1
}  // namespace vgsafe

#endif
