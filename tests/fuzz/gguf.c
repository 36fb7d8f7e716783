/* The input is a GGUF file. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rf_fuzz_shard(rf_gguf_read, data, size);
    return 0;
}
