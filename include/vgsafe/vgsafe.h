/* Buffers that stay pinned, and a cache of registrations. Every call is thread-safe. */
#ifndef VGSAFE_VGSAFE_H
#define VGSAFE_VGSAFE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A block of a page or more comes from the owned pool, which keeps it mapped and pinned for reuse
 * once it is freed. A smaller one comes from malloc, as does every block under Valgrind or a
 * sanitizer. On failure: NULL, with errno ENOMEM, or EINVAL if alignment is not a power of two. */
void* vgsafe_alloc(size_t size);
void* vgsafe_aligned_alloc(size_t alignment, size_t size);
/* Takes NULL too. Aborts with a message if a block of the pool is freed twice. */
void vgsafe_free(void* block);

/* 1 if the address is in owned memory, where a hit in a cache needs no system call. */
int vgsafe_owns(const void* address);
/* Gives all retained memory back to the system now. */
void vgsafe_trim(void);

/* Reads a counter such as "hits", "misses" or "retained_bytes". Returns 0, or ENOENT. */
int vgsafe_counter(const char* name, uint64_t* value);

typedef struct vgsafe_cache vgsafe_cache;

/* What pins memory for a cache; vgsafe/verbs.h has one for libibverbs. Its calls come from any
 * thread, one of vgsafe's included, with whole pages. */
typedef struct vgsafe_registrar {
  /* Returns 0 and a handle other than NULL; or ENOMEM at a limit that unpinning other memory may
   * lift; or any other errno value. */
  int (*pin)(void* context, void* start, size_t size, unsigned access, void** handle);
  void (*unpin)(void* context, void* handle);
  void* context;
} vgsafe_registrar;

/* One use of a registration. Both members are NULL when it holds nothing. */
typedef struct vgsafe_registration {
  /* The registrar's. It may cover more than was asked for, and be shared with other uses. */
  void* handle;
  void* internal;
} vgsafe_registration;

/* Copies *registrar. On failure: NULL, with errno ENOMEM, or EINVAL for a missing function or a bad
 * OMPI_MCA_memory_vgsafe_ variable, which is also named on standard error. */
vgsafe_cache* vgsafe_cache_create(const vgsafe_registrar* registrar);
/* Unpins everything. Release its registrations first. Takes NULL too. */
void vgsafe_cache_destroy(vgsafe_cache* cache);

/* Finds or makes a registration with at least the bits of `access`. Returns 0, or EINVAL for an
 * empty or impossible range, or the registrar's error. Release it before the memory is freed. */
int vgsafe_register(vgsafe_cache* cache, const void* start, size_t size, unsigned access,
                    vgsafe_registration* registration);
/* Ends the use and empties *registration. The cache may keep the pin. */
void vgsafe_release(vgsafe_registration* registration);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
