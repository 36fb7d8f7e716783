/* The input is a PyTorch file. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rf_fuzz_shard(rf_pth_read, data, size);
    return 0;
}
