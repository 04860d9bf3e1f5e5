// The worker finds the limit on its memory, in copies of the files that the kernel gives.
#include "daemon/worker/cgroup.h"
#include "tests/service/lab.h"

static void put(const char *path, const char *contents) {
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    lab_write(path, contents);
}

static void the_least_limit_of_a_group_and_its_ancestors_holds(void **) {
    assert_true(cgroup_memory_limit(".") == UINT64_MAX);
    put("proc/self/cgroup", "0::/slurm/job_7/step_0/task_0\n");
    put("sys/fs/cgroup/slurm/job_7/step_0/task_0/memory.max", "max\n");
    put("sys/fs/cgroup/slurm/job_8/memory.max", "4096\n");
    assert_true(cgroup_memory_limit(".") == UINT64_MAX);
    put("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "9000000000\n");
    put("sys/fs/cgroup/slurm/job_7/memory.max", "8000000000\n");
    assert_int_equal(cgroup_memory_limit("."), 8000000000);
}

// A container's own group is mounted as the root, whatever its name on the host.
static void version_1_is_read_too(void **) {
    put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/f00d\n0::/\n");
    put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "4096\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
    assert_int_equal(cgroup_memory_limit("."), 536870912);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(the_least_limit_of_a_group_and_its_ancestors_holds),
        LAB_TEST(version_1_is_read_too),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
