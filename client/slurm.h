// A sweep as a Slurm job array. Its folder also holds jobs/, with what each task runs, task.sh and logs/.
#pragma once

#include "client/options.h"
#include "client/output/sweep.h"

// Stores LoadedJobs as the jobs of these members.
bool slurm_stage(Sweep *sweep, const GPtrArray *jobs, const size_t *members, GError **error);

// Writes task.sh, which hands `options` on to each task.
bool slurm_write_script(const Sweep *sweep, const Options *options, const char *job_name, GError **error);

// Submits a task for each of the members, which are in ascending order, and prints the array's id. sbatch gets the
// options of earlier submissions, then `sbatch_options`. Once it has taken them, the members' earlier results are
// deleted; the tasks wait for that on the sweep's lock.
bool slurm_submit(Sweep *sweep, const Options *options, const size_t *members, size_t count, char **sbatch_options,
                  GError **error);

// The job file of a member, or null if it has none.
char *slurm_job_path(const Sweep *sweep, size_t member);

// Puts the task that this process belongs to back in the queue.
bool slurm_requeue(GError **error);
