// The `rules` section.
#include "proto/job_section.h"

#include <float.h>

static bool resolve_rule(JobCheck *check, const Nbody__Rule *rule) {
    if (!job_use_species(check, "species", rule->species))
        return false;
    if (rule->n_create == 0 && !rule->remove)
        return job_refuse(check, nullptr, "does nothing; give it `create`, `remove: true` or both");
    if (rule->n_create > JOB_MAX_PRODUCTS)
        return job_refuse(check, "create", "a rule can create at most %d particles at once", JOB_MAX_PRODUCTS);
    for (size_t i = 0; i < rule->n_create; i++)
        if (!job_make_species(check, "create", rule->create[i]))
            return false;
    if (!!rule->has_per_step + !!rule->has_per_time + !!rule->has_per_length != 1)
        return job_refuse(check, nullptr, "needs exactly one of `per_step`, `per_time` and `per_length`");
    if (rule->per_step < 0 || rule->per_step > 1)
        return job_refuse(check, "per_step", "is a probability, and must be between 0 and 1");
    if (rule->per_time < 0 || rule->per_length < 0)
        return job_refuse(check, rule->has_per_time ? "per_time" : "per_length", "must not be negative");
    if (rule->spread < 0)
        return job_refuse(check, "spread", "must not be negative");
    return true;
}

// Checks what the rules for this rule's species add up to.
static bool check_totals(JobCheck *check, const Nbody__Rule *rule) {
    const Nbody__Job *job = check->job;
    double creation_rate = 0, removal_chance = 0;
    for (size_t i = 0; i < job->n_rules; i++) {
        const Nbody__Rule *other = job->rules[i];
        if (!g_str_equal(other->species, rule->species))
            continue;
        creation_rate += other->n_create ? other->per_time : 0;
        removal_chance += other->remove ? other->per_step : 0;
    }
    if (rule->remove && rule->has_per_step && removal_chance > 1 + JOB_MAX_RULES * DBL_EPSILON)
        return job_refuse(check, "per_step", "the chances of the rules that remove %s sum to %g, and must not pass 1",
                          rule->species, removal_chance);
    double events = creation_rate * job->time->step;
    if (rule->n_create && rule->has_per_time && events > JOB_MAX_EVENTS_PER_STEP * (1 + 4 * DBL_EPSILON))
        return job_refuse(check, "per_time",
                          "each %s would create %.3g times a step, and %g is the most; set time.step to %.3g or less",
                          rule->species, events, JOB_MAX_EVENTS_PER_STEP,
                          0.995 * JOB_MAX_EVENTS_PER_STEP / creation_rate); // so that the rounded figure will do
    return true;
}

bool job_resolve_rules(JobCheck *check) {
    const Nbody__Job *job = check->job;
    if (job->n_rules > JOB_MAX_RULES)
        return job_refuse(check, nullptr, "a job can have at most %d rules", JOB_MAX_RULES);
    bool (*const passes[])(JobCheck *, const Nbody__Rule *) = {resolve_rule, check_totals};
    for (size_t pass = 0; pass < G_N_ELEMENTS(passes); pass++) {
        for (size_t i = 0; i < job->n_rules; i++) {
            job_enter(check, "rules.%zu", i);
            if (!passes[pass](check, job->rules[i]))
                return false;
        }
    }
    return true;
}
