// What Slurm's --mem, systemd's MemoryMax and containers allow a process.
#pragma once

#include <stdint.h>

// The least limit on memory of this process's control groups and their ancestors, in bytes, or UINT64_MAX.
// `root` is the folder that holds proc and sys.
uint64_t cgroup_memory_limit(const char *root);
