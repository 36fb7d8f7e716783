/* How much more memory this process can take before it is killed or swapped. */
#ifndef RF_BASE_HOST_MEMORY_H
#define RF_BASE_HOST_MEMORY_H

#include <stdint.h>

/* The least that the kernel and each enclosing cgroup leave, with cached files counted as free.
 * What cannot be read sets no limit. `root` goes before /proc and /sys, and is "" but in tests. */
uint64_t rf_host_memory_available(const char *root);

#endif
