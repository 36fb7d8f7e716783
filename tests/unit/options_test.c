#include "base/numbers.h"
#include "base/options.h"
#include "tests/support/test.h"

#include <stdlib.h>

typedef struct {
    const char *output, *store;
    bool json;
    int lease_ms;
    double budget;
} config;

static const rf_option main_options[] = {
    {.name = "output",
     .letter = 'o',
     .offset = offsetof(config, output),
     .value = "FILE",
     .flag_only = true,
     .help = "Where to write."},
    {.name = "store",
     .offset = offsetof(config, store),
     .value = "URL",
     .required = true,
     .help = "The store."},
    {.name = "json", .type = RF_OPT_SWITCH, .offset = offsetof(config, json), .help = "As JSON."},
    {0},
};

static const rf_option tuning_options[] = {
    {.name = "lease-ms",
     .type = RF_OPT_INT,
     .offset = offsetof(config, lease_ms),
     .value = "N",
     .fallback = "30000",
     .range = {1000, 600000},
     .help = "The lease."},
    {.name = "budget",
     .type = RF_OPT_REAL,
     .offset = offsetof(config, budget),
     .value = "GIB",
     .range = {0.5, 64},
     .help = "The budget."},
    {0},
};

static const rf_option *const tables[] = {main_options, tuning_options, NULL};

static config got;
static rf_operands operands;
static rf_error err;

static bool parse(const char *line) {
    static char text[256];
    static char *words[16];
    snprintf(text, sizeof text, "%s", line);
    int count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
        words[count++] = word;
    got = (config){0};
    return rf_options_parse(tables, &got, words, count, &operands, &err);
}

static void test_flags_and_operands(void) {
    if (!EXPECT_OK(parse("a -o x.mp4 --json b --budget=1.5 - --store s -- --json"), err))
        return;
    EXPECT_TEXT(got.output, "x.mp4");
    EXPECT(got.json && got.budget == 1.5 && got.lease_ms == 30000);
    const char *want[] = {"a", "b", "-", "--json"};
    if (EXPECT(operands.count == RF_COUNT(want)))
        for (size_t i = 0; i < RF_COUNT(want); i++)
            EXPECT_TEXT(operands.words[i], want[i]);
}

static void test_flag_beats_variable_beats_fallback(void) {
    setenv("REELFARM_OUTPUT", "ignored", 1);
    setenv("REELFARM_LEASE_MS", "2000", 1);
    EXPECT(parse("") && got.lease_ms == 2000 && !got.output);
    setenv("REELFARM_LEASE_MS", "soon", 1);
    EXPECT_ERROR(parse(""), err, "REELFARM_LEASE_MS is \"soon\"");
    EXPECT(parse("--lease-ms 3000") && got.lease_ms == 3000);
    setenv("REELFARM_LEASE_MS", "", 1);
    EXPECT(parse("") && got.lease_ms == 30000);
}

static void test_refusals(void) {
    EXPECT_ERROR(parse("--lease-ms 999"), err, "must be a whole number from 1000 to 600000");
    EXPECT_ERROR(parse("--lease-ms 1500.5"), err, "--lease-ms is \"1500.5\"");
    EXPECT_ERROR(parse("--budget nan"), err, "must be a number from 0.5 to 64");
    EXPECT_ERROR(parse("--budget="), err, "--budget is \"\"");
    EXPECT_ERROR(parse("--json=maybe"), err, "must be true or false");
    EXPECT_ERROR(parse("--lease=5"), err, "there is no option --lease");
    EXPECT_ERROR(parse("-x"), err, "there is no option -x");
    EXPECT_ERROR(parse("-o"), err, "--output needs a value");
    EXPECT_ERROR(parse("-o --json"), err, "--output needs a value");
    unsetenv("REELFARM_STORE");
    EXPECT_ERROR(parse(""), err, "--store URL is missing, and REELFARM_STORE is not set");
}

static void test_help(void) {
    char help[1024] = "";
    FILE *out = fmemopen(help, sizeof help, "w");
    rf_options_print_help(tables, out);
    fclose(out);
    EXPECT(strstr(help, "-o, --output FILE") && !strstr(help, "REELFARM_OUTPUT"));
    EXPECT(strstr(help, "(REELFARM_LEASE_MS; 1000 to 600000; default 30000)") != NULL);
}

int main(void) {
    setenv("REELFARM_STORE", "s3://bucket", 1);
    unsetenv("REELFARM_LEASE_MS");
    test_flags_and_operands();
    test_flag_beats_variable_beats_fallback();
    test_refusals();
    test_help();
    return rf_test_finish();
}
