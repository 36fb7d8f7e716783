/* kernel_check TIER [any-layout]: every op on device 0 against its reference. With any-layout it
 * checks the kernels that assume nothing about fragments, even where faster ones could run. */
#include "tests/kernels/check.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3 || (argc == 3 && strcmp(argv[2], "any-layout") != 0)) {
        fprintf(stderr, "usage: kernel_check TIER [any-layout]\n");
        return 2;
    }
    rf_error err;
    rf_check t = {.device = rf_device_open(&(rf_device_request){.kernels = argv[1]}, &err)};
    if (!t.device) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    rf_target *target = rf_device_target(t.device);
    target->quad_layout &= argc == 2;
    printf("%s, %s, subgroups of %u, fragments %ux%ux%u%s\n", rf_device_describe(t.device)->name,
           argv[1], target->subgroup_size, target->fragment.m, target->fragment.n,
           target->fragment.k, target->quad_layout ? ", quad layout" : "");

    rf_check_graph(&t);
    rf_check_parcels(&t);
    rf_check_elements(&t);
    rf_check_rows(&t);
    rf_check_products(&t);
    rf_check_tilings(&t);
    rf_check_weights(&t);
    rf_check_resampling(&t);
    rf_check_attention(&t);
    if (target->int8_depth)
        rf_check_int8(&t);
    else
        puts("this tier has no int8 products here, so they are not checked");
    rf_check_end(&t);
    rf_device_close(t.device);
    return rf_test_finish();
}
