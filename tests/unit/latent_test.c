#include "engine/latent.h"

#include "base/files.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdlib.h>

static float values[] = {0.5f, -1, 3e30f, 1e-40f, 4, 5};
static const rf_latent sample = {{3, 1, 2, 1}, values};

static void test_round_trip(void) {
    rf_error err = {0};
    const char *path = rf_scratch_path("latent.safetensors");
    rf_latent loaded;
    EXPECT_OK(rf_latent_save(&sample, path, &err), err);
    if (!EXPECT_OK(rf_latent_load(path, &loaded, &err), err))
        return;
    EXPECT(memcmp(loaded.shape, sample.shape, sizeof sample.shape) == 0);
    EXPECT(rf_latent_count(&loaded) == 6);
    for (size_t i = 0; i < 6; i++)
        EXPECT(loaded.values[i] == values[i]);
    free(loaded.values);
}

/* Saves the sample, then overwrites `from` in its header with `to`, which is as long. */
static void expect_refusal(const char *from, const char *to, const char *cause) {
    rf_error err = {0};
    const char *path = rf_scratch_path("edited.safetensors");
    EXPECT_OK(rf_latent_save(&sample, path, &err), err);
    size_t size;
    char *file = rf_file_read(path, 4096, &size, &err);
    memcpy(memmem(file, size, from, strlen(from)), to, strlen(from));
    rf_scratch_write("edited.safetensors", file, size);
    free(file);

    rf_latent loaded;
    EXPECT_ERROR(rf_latent_load(path, &loaded, &err), err, cause);
    EXPECT(!loaded.values);
}

int main(void) {
    test_round_trip();
    expect_refusal("latent", "sample", "edited.safetensors: no tensor is named");
    expect_refusal("F32", "I32", "is I32 with 4 axes");
    expect_refusal("[3,1,2,1]", "[3,1,2]  ", "is F32 with 3 axes");
    return rf_test_finish();
}
