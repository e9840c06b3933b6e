/* vgsafe's cache for a program that uses libibverbs directly. */
#ifndef VGSAFE_VERBS_H
#define VGSAFE_VERBS_H

#include <infiniband/verbs.h>
#include <vgsafe/vgsafe.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* As vgsafe_cache_create. Destroy the cache before the protection domain. The `access` of its
 * registrations is a set of IBV_ACCESS_ flags; IBV_ACCESS_ZERO_BASED gives EINVAL. */
vgsafe_cache* vgsafe_verbs_cache_create(struct ibv_pd* pd);

/* For its lkey and rkey. It belongs to the cache. */
static inline struct ibv_mr* vgsafe_mr(vgsafe_registration registration) {
  return (struct ibv_mr*)registration.handle;
}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
