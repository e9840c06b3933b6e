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
  const char* name = fgets(line, sizeof line, profile) ? strstr(line, "pin ") : NULL;
  fclose(profile);
  return name ? strtol(name + 4, NULL, 10) : 0;
}
