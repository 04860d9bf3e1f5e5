// Reads a job from YAML and from --set options.
#pragma once

#include "proto/job.h"

G_BEGIN_DECLS

// A job that is being put together, and where each of its keys came from.
typedef struct {
    Nbody__Job *job;
    char *origin;        // names the job's text in errors
    GHashTable *places;  // "time.step" to "gap.yaml:3" or "--set"
    char *key_with_unit; // the first key whose value had a unit
} JobDraft;

JobDraft *job_draft_parse(const char *text, size_t size, const char *origin, GError **error);
JobDraft *job_draft_copy(const Nbody__Job *job, const char *origin);
JobDraft *job_draft_branch(const JobDraft *draft); // for the members of a sweep, which set the same keys
void job_draft_free(JobDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobDraft, job_draft_free)

// Applies "KEY=VALUE", where the value is YAML. The value `null` removes the key.
bool job_draft_set(JobDraft *draft, const char *assignment, GError **error);

// As job_resolve, with the file and line in the error.
bool job_draft_resolve(JobDraft *draft, GError **error);

// Puts the key and its place in front of the error, and gives false.
bool job_draft_blame(const JobDraft *draft, const char *key, GError **error);

// Parses and resolves a job. It reads no files, so an entry with a `file` needs a `count`.
Nbody__Job *job_from_yaml(const char *text, GError **error);

G_END_DECLS
