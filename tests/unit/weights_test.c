#include "engine/weights/weights.h"

#include "base/numbers.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TENSOR(name, dtype, shape, offsets)                                                        \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define ONLY(name) "{" TENSOR(name, "F32", "[1]", "[0,4]") "}"

/* Writes a safetensors file whose data bytes count up from 0. */
static const char *write_tensors(const char *name, const char *header, size_t data_bytes) {
    char file[1024];
    uint64_t header_size = strlen(header);
    memcpy(file, &header_size, sizeof header_size);
    char *end = stpcpy(file + sizeof header_size, header);
    for (size_t i = 0; i < data_bytes; i++)
        *end++ = (char)i;
    return rf_scratch_write(name, file, (size_t)(end - file));
}

static void expect_refusal(const char *path, const char *file, const char *cause) {
    rf_error err = {0};
    rf_weights *w = rf_weights_open(path, &err);
    EXPECT_ERROR(w, err, cause);
    EXPECT_THAT(strstr(err.message, file) && err.kind == RF_INVALID, "\"%s\" must reject %s",
                err.message, file);
    rf_weights_close(w);
}

static void expect_tensor(const char *path, const char *name) {
    rf_error err = {0};
    rf_weights *w = rf_weights_open(path, &err);
    EXPECT_THAT(w && rf_weights_find(w, name), "%s must give %s: %s", path, name, err.message);
    rf_weights_close(w);
}

static void test_one_file(void) {
    const char *path =
        write_tensors("one.safetensors",
                      "{\"__metadata__\":{\"format\":\"pt\"},"
                      "\"matrix\":{\"dtype\":\"BF16\",\"shape\":[2,3],\"data_offsets\":[4,16]},"
                      "\"scalar\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[0,4]},"
                      "\"empty\":{\"dtype\":\"F16\",\"shape\":[0],\"data_offsets\":[4,4]},"
                      "\"novel\":{\"dtype\":\"F4\",\"shape\":[2],\"data_offsets\":[16,17]}}  ",
                      17);
    rf_error err = {0};
    rf_weights *w = rf_weights_open(path, &err);
    if (!EXPECT_OK(w, err))
        return;
    const rf_weight *matrix = rf_weights_find(w, "matrix");
    EXPECT(matrix->dtype == RF_DTYPE_BF16 && matrix->count == 6 && matrix->bytes == 12);
    EXPECT(matrix->rank == 2 && matrix->shape[0] == 2 && matrix->shape[1] == 3);
    EXPECT(memcmp(matrix->data, "\4\5\6\7", 4) == 0);
    EXPECT_TEXT(matrix->file, path);
    EXPECT(rf_weights_find(w, "scalar")->count == 1 && rf_weights_find(w, "empty")->count == 0);
    EXPECT(rf_weights_find(w, "novel")->dtype == RF_DTYPE_OTHER);
    EXPECT_TEXT(rf_weights_find(w, "novel")->dtype_name, "F4");
    EXPECT(!rf_weights_find(w, "__metadata__"));
    EXPECT_TEXT(rf_weights_at(w, 0)->name, "empty");
    EXPECT_TEXT(rf_weights_at(w, 3)->name, "scalar");
    EXPECT(!rf_weights_at(w, 4) && !rf_weights_file(w, 1));
    rf_weights_close(w);
}

static void test_offsets_beyond_32_bits(void) {
    const char *header = "{" TENSOR("big", "F16", "[3,1000000000]", "[0,6000000000]") "}";
    const char *path = write_tensors("sparse.safetensors", header, 0);
    EXPECT(truncate(path, (off_t)(8 + strlen(header) + 6000000000)) == 0);
    expect_tensor(path, "big");
}

static void test_header_size_that_looks_like_html(void) {
    char header['<' + 1];
    snprintf(header, sizeof header, "%-*s", '<', ONLY("a"));
    expect_tensor(write_tensors("angle.safetensors", header, 4), "a");
}

static void test_bad_headers(void) {
    static const struct {
        const char *header, *cause;
    } cases[] = {
        {"{\"a\":", "header: not valid JSON"},
        {"{\"a\":1,\"a\":1}", "appears twice"},
        {"{\"a\\nb\":1,\"a\\nb\":1}", "\"a b\" appears twice"},
        {"{\"a\":1}", "tensor a: shape must"},
        {"{\"a\":{\"shape\":[1],\"data_offsets\":[0,4]}}", "dtype must"},
        {"{" TENSOR("a", "F32", "[-1]", "[0,4]") "}", "shape must"},
        {"{" TENSOR("a", "F32", "[1.5]", "[0,4]") "}", "shape must"},
        {"{" TENSOR("a", "F32", "[1,1,1,1,1,1,1,1,1]", "[0,4]") "}", "at most 8"},
        {"{" TENSOR("a", "F32", "[4294967296,4294967296]", "[0,4]") "}", "overflows"},
        {"{" TENSOR("a", "F32", "[2147483648,2147483648]", "[0,0]") "}", "0 bytes are not"},
        {"{" TENSOR("a", "F32", "[2]", "[0,4]") "}", "4 bytes are not 2 values of F32"},
        {"{" TENSOR("a", "F32", "[1]", "[4,0]") "}", "data_offsets must"},
        {"{" TENSOR("a", "F32", "[1]", "[0,1e30]") "}", "data_offsets must"},
        {"{" TENSOR("a", "F16", "[1]", "[2,4]") "}", "follows a gap"},
        {"{" TENSOR("a", "F16", "[1]", "[0,2]") "}", "its last tensor ends at"},
        {"{" TENSOR("a", "F32", "[1]", "[0,4]") "," TENSOR("b", "F16", "[1]", "[2,4]") "}",
         "tensor b overlaps"},
    };
    for (size_t i = 0; i < RF_COUNT(cases); i++)
        expect_refusal(write_tensors("bad.safetensors", cases[i].header, 4), "bad.safetensors",
                       cases[i].cause);
}

static void test_every_truncation(void) {
    const char *path = write_tensors("cut.safetensors", ONLY("a"), 4);
    for (off_t size = (off_t)(8 + strlen(ONLY("a")) + 3); size > 0; size--) {
        EXPECT(truncate(path, size) == 0);
        expect_refusal(path, "cut.safetensors", "truncated at");
    }
}

static void test_failed_downloads(void) {
    static const struct {
        const char *content, *cause;
    } cases[] = {
        {"", "is empty"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "Git LFS"},
        {"\n<!DOCTYPE html><title>404</title>", "HTML"},
        {"<?xml version=\"1.0\"?><Error>AccessDenied</Error>", "XML"},
        {"Entry not found\n", "a server's error (Entry not found)"},
        {"{\"error\":\"Gated\"}", "a server's error ({\"error\":\"Gated\"})"},
    };
    for (size_t i = 0; i < RF_COUNT(cases); i++) {
        expect_refusal(rf_scratch_text("x.safetensors", cases[i].content), "x.safetensors",
                       cases[i].cause);
        expect_refusal(rf_scratch_text("x.json", cases[i].content), "x.json", cases[i].cause);
    }
    expect_refusal(rf_scratch_write("zeros", (char[32]){0}, 32), "zeros", "unfinished download");
    expect_refusal(rf_scratch_text("words", "two\nlines of words"), "words", "not a safetensors");
    expect_refusal(rf_scratch_text("q8", "GGUF\3"), "q8", "truncated");
    expect_refusal(rf_scratch_text("zip", "PK\3\4"), "zip", "truncated");
    expect_refusal(rf_scratch_path("absent"), "absent", "No such file");
    EXPECT(mkfifo(rf_scratch_path("pipe"), 0600) == 0);
    expect_refusal(rf_scratch_path("pipe"), "pipe", "not a regular file");
}

static void test_shards(void) {
    const char *folder = rf_scratch_path("shards/");
    write_tensors("shards/model-00001-of-00002.safetensors", ONLY("b"), 4);
    expect_refusal(folder, "model-00001-of-00002", "no *.safetensors.index.json");

    const char *index = rf_scratch_text("shards/model.safetensors.index.json",
                                        "{\"weight_map\":{"
                                        "\"b\":\"model-00001-of-00002.safetensors\","
                                        "\"a\":\"model-00002-of-00002.safetensors\"}}");
    const char *second = "shards/model-00002-of-00002.safetensors";
    expect_refusal(folder, second, "No such file");
    write_tensors(second, ONLY("b"), 4);
    expect_refusal(folder, second, "tensor b is in both");
    write_tensors(second, ONLY("c"), 4);
    expect_refusal(folder, "model-00002-of-00002.safetensors lacks", "lists tensor a");

    write_tensors(second, ONLY("a"), 4);
    expect_tensor(index, "b");
    rf_error err = {0};
    rf_weights *w = rf_weights_open(folder, &err);
    if (!EXPECT_OK(w, err))
        return;
    EXPECT_TEXT(rf_weights_at(w, 0)->file, rf_scratch_path(second));
    EXPECT_TEXT(rf_weights_file(w, 1), rf_scratch_path(second));
    EXPECT_TEXT(rf_weights_file(w, 2), index);
    EXPECT(!rf_weights_file(w, 3));
    rf_weights_close(w);
}

static void test_bad_indexes(void) {
    expect_refusal(rf_scratch_text("i.json", "{\"dim\":8}"), "i.json", "no shard index");
    expect_refusal(rf_scratch_text("i.json", "{\"weight_map\":{\"a\":\"../a.safetensors\"}}"),
                   "i.json", "plain file name");
}

static void test_choice_within_a_folder(void) {
    const char *folder = rf_scratch_path("vae/");
    rf_scratch_text("vae/._model.safetensors", "left by macOS");
    expect_refusal(folder, "vae", "holds no safetensors, GGUF or PyTorch file");
    rf_scratch_text("vae/pytorch_model.bin", "");
    expect_refusal(folder, "pytorch_model.bin", "is empty");
    write_tensors("vae/wan_2.1_vae.safetensors", ONLY("other"), 4);
    expect_tensor(folder, "other");

    write_tensors("vae/model.fp16-00001-of-00001.safetensors", ONLY("fp16"), 4);
    rf_scratch_text("vae/model.safetensors.index.fp16.json",
                    "{\"weight_map\":{\"fp16\":\"model.fp16-00001-of-00001.safetensors\"}}");
    expect_tensor(folder, "fp16");
    write_tensors("vae/model.bf16.safetensors", ONLY("bf16"), 4);
    expect_refusal(folder, "model.safetensors.index.fp16.json", "both model.bf16.safetensors and");
    write_tensors("vae/diffusion_pytorch_model.safetensors", ONLY("standard"), 4);
    expect_tensor(folder, "standard");
}

static void test_hugging_face_cache(void) {
    rf_scratch_text("blobs/1f", "{\"weight_map\":{\"a\":\"part.safetensors\"}}");
    EXPECT(symlink("../blobs/1f", rf_scratch_path("snapshot/model.safetensors.index.json")) == 0);
    EXPECT(symlink("../blobs/2e", rf_scratch_path("snapshot/part.safetensors")) == 0);
    expect_refusal(rf_scratch_path("snapshot"), "part.safetensors", "a link to a file that");
    write_tensors("blobs/2e", ONLY("a"), 4);
    expect_tensor(rf_scratch_path("snapshot"), "a");
}

int main(void) {
    test_one_file();
    test_offsets_beyond_32_bits();
    test_header_size_that_looks_like_html();
    test_bad_headers();
    test_every_truncation();
    test_failed_downloads();
    test_shards();
    test_bad_indexes();
    test_choice_within_a_folder();
    test_hugging_face_cache();
    return rf_test_finish();
}
