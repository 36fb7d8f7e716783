/* widen_driver DTYPE: turns blocks on stdin into f32 on stdout, by the kernels' C reference. */
#include "engine/ops/reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    rf_dtype dtype = 0;
    while (argc == 2 && dtype < RF_DTYPE_OTHER && strcmp(argv[1], rf_dtypes[dtype].name) != 0)
        dtype++;
    if (argc != 2 || dtype == RF_DTYPE_OTHER) {
        fprintf(stderr, "usage: widen_driver DTYPE\n");
        return 2;
    }
    uint8_t block[256];
    while (fread(block, rf_dtypes[dtype].block_bytes, 1, stdin) == 1)
        for (size_t i = 0; i < rf_dtypes[dtype].block_values; i++) {
            float value = rf_widen_ref(block, dtype, i);
            if (fwrite(&value, sizeof value, 1, stdout) != 1)
                return EXIT_FAILURE;
        }
    return EXIT_SUCCESS;
}
