#include "proto/kernels.h"

#include <stddef.h>

const char *const rf_kernels_names[] = {"plain", "coop-f16", "coop", NULL};
