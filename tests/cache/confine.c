/* Usage: confine no-userfaultfd|no-writable-code|unprivileged COMMAND [ARG...] */
#define _GNU_SOURCE
#include <errno.h>
#include <grp.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int confine(const char* how) {
  if (!strcmp(how, "unprivileged")) {
    return geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY));
  }
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  if (!strcmp(how, "no-userfaultfd")) {
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(userfaultfd), 0);
  } else {
    const int both = PROT_WRITE | PROT_EXEC;
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mmap), 1,
                     SCMP_A2(SCMP_CMP_MASKED_EQ, both, both));
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC));
  }
  return seccomp_load(filter);
}

int main(int argc, char** argv) {
  if (argc >= 3 && confine(argv[1]) == 0) execvp(argv[2], argv + 2);
  perror("confine");
  return 2;
}
