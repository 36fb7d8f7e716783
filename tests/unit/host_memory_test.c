#include "base/host_memory.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

static uint64_t available(const char *root) {
    return rf_host_memory_available(rf_scratch_path(root));
}

static void test_unified_cgroups(void) {
    EXPECT(available("v2") > UINT64_MAX / 2);
    rf_scratch_text("v2/proc/meminfo", "MemFree: 1 kB\nMemAvailable:    100 kB\n");
    rf_scratch_text("v2/proc/self/cgroup", "0::/pod/worker\n");
    rf_scratch_text("v2/sys/fs/cgroup/pod/worker/memory.max", "max\n");
    EXPECT(available("v2") == 102400);

    rf_scratch_text("v2/sys/fs/cgroup/pod/memory.max", "9000\n");
    rf_scratch_text("v2/sys/fs/cgroup/pod/memory.current", "9500\n");
    EXPECT(available("v2") == 0);
    rf_scratch_text("v2/sys/fs/cgroup/pod/memory.stat",
                    "anon 3500\nfile 6000\ninactive_file 4000\nactive_file 2000\n");
    EXPECT(available("v2") == 5500);
}

static void test_a_container_that_sees_only_its_own_old_cgroup(void) {
    rf_scratch_text("v1/proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/1a2b\n0::/\n");
    rf_scratch_text("v1/sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    rf_scratch_text("v1/sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    rf_scratch_text("v1/sys/fs/cgroup/memory/memory.stat", "total_inactive_file 1000\n");
    EXPECT(available("v1") == 6000);
}

int main(void) {
    test_unified_cgroups();
    test_a_container_that_sees_only_its_own_old_cgroup();
    EXPECT(rf_host_memory_available("") < UINT64_MAX / 2);
    return rf_test_finish();
}
