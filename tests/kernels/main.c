/* kernel_check TIER [SET]: every op on device 0 against its reference, with the last kernel set
 * that the device can run, or with that one, which then takes the known-answer test too. */
#include "engine/ops/check/kernels.h"
#include "engine/ops/self_test.h"
#include "tests/kernels/graph_checks.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

/* These checks say more about a fault than the known-answer test would. */
static bool trust(rf_device *device, rf_error *err) {
    (void)device, (void)err;
    return true;
}

static void note(void *context, const char *failure) {
    (void)context;
    EXPECT_THAT(!failure, "%s", failure ? failure : "");
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: kernel_check TIER [SET]\n");
        return 2;
    }
    rf_error err;
    rf_device_request request = {.kernels = argv[1], .kernel_set = argv[2], .self_test = trust};
    rf_check t = {.device = rf_device_open(&request, &err), .note = note};
    if (!t.device) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    const rf_target *target = rf_device_target(t.device);
    printf("%s, %s, subgroups of %u, fragments %ux%ux%u, %s set\n",
           rf_device_describe(t.device)->name, argv[1], target->subgroup_size, target->fragment.m,
           target->fragment.n, target->fragment.k, rf_device_kernel_set(t.device)->name);

    if (argv[2]) {
        EXPECT_TEXT(rf_device_kernel_set(t.device)->name, argv[2]);
        EXPECT_OK(rf_device_self_test_all(t.device, &err), err);
    }
    rf_check_graph(&t);
    rf_check_weight_blocks(&t);
    rf_check_kernels(&t);
    if (!target->int8_depth)
        puts("this tier has no int8 products here, so they are not checked");
    rf_device_close(t.device);
    return rf_test_finish();
}
