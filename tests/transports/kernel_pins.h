#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How many registrations the kernel has made for all processes, by the probe that
 * tests/soft_roce.py sets in the guest. Zero elsewhere. */
static inline long kernel_pins(void) {
  char line[256] = "";
  FILE* profile = fopen("/sys/kernel/tracing/kprobe_profile", "r");
  if (!profile) return 0;
  const int has_line = fgets(line, sizeof line, profile) == line;
  fclose(profile);
  char* name = strstr(line, "pin ");
  return has_line && name ? strtol(name + 4, &name, 10) : 0;
}
