#include "client/input/job_yaml.h"

#include "client/input/job_reader.h"

#include <string.h>

// A key that the file lacks takes the place of its nearest parent.
static const char *place_of(const JobDraft *draft, const char *key) {
    g_autofree char *path = g_strdup(key);
    for (char *dot = path + strlen(path); dot; dot = strrchr(path, '.')) {
        *dot = 0;
        const char *place = g_hash_table_lookup(draft->places, path);
        if (place)
            return place;
    }
    return draft->origin;
}

bool job_draft_blame(const JobDraft *draft, const char *key, GError **error) {
    g_prefix_error(error, "%s: %s%s", place_of(draft, key), key, *key ? ": " : "");
    return false;
}

static JobDraft *draft_create(Nbody__Job *job, const char *origin) {
    JobDraft *draft = g_new0(JobDraft, 1);
    draft->job = job;
    draft->origin = g_strdup(origin);
    draft->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return draft;
}

JobDraft *job_draft_copy(const Nbody__Job *job, const char *origin) {
    return draft_create(message_copy(job), origin);
}

JobDraft *job_draft_branch(const JobDraft *draft) {
    JobDraft *branch = g_new(JobDraft, 1);
    *branch = (JobDraft){message_copy(draft->job), g_strdup(draft->origin), g_hash_table_ref(draft->places),
                         g_strdup(draft->key_with_unit)};
    return branch;
}

JobDraft *job_draft_parse(const char *text, size_t size, const char *origin, GError **error) {
    g_autoptr(JobDraft) draft = draft_create(message_create(&nbody__job__descriptor), origin);
    Reader reader = {.draft = draft, .error = error};
    if (!yaml_text_load(text, size, origin, &reader.document, error))
        return nullptr;
    yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    bool read = root && root->type == YAML_MAPPING_NODE
                    ? read_pairs(&reader, &draft->job->base, "", root, 0)
                    : refuse(error, NBODY_ERROR_INPUT, "%s: %s; `nbody example demo` prints one", origin,
                             root ? "this is not a job, which is a YAML map of keys" : "the job is empty");
    yaml_document_delete(&reader.document);
    return read ? g_steal_pointer(&draft) : nullptr;
}

void job_draft_free(JobDraft *draft) {
    message_free(draft->job);
    g_free(draft->origin);
    g_hash_table_unref(draft->places);
    g_free(draft->key_with_unit);
    g_free(draft);
}

bool job_draft_resolve(JobDraft *draft, GError **error) {
    if (draft->job->units == NBODY__JOB__UNITS__NATURAL && draft->key_with_unit) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a job in natural units takes plain numbers, with no unit");
        return job_draft_blame(draft, draft->key_with_unit, error);
    }
    g_autofree char *key = nullptr;
    if (job_resolve(draft->job, &key, error))
        return true;
    g_prefix_error(error, "%s: ", place_of(draft, key));
    return false;
}

Nbody__Job *job_from_yaml(const char *text, GError **error) {
    g_autoptr(JobDraft) draft = job_draft_parse(text, strlen(text), "job", error);
    return draft && job_draft_resolve(draft, error) ? g_steal_pointer(&draft->job) : nullptr;
}
