// The jobs that the tests run, and the comparison of their results.
#pragma once

#include "tests/service/commands.h"
#include "tests/service/wire.h"

constexpr int BULKY_PARTICLES = 17000;

// Each of these writes a job file and gives its name. All have a seed.
const char *job_trivial(void);         // two particles, one step
const char *job_endless(void);         // outlasts any test, and writes almost nothing
const char *job_stuck(void);           // so does its first step
const char *job_bulky(void);           // 20 steps, each with a snapshot of 1 MB
const char *job_upload(unsigned rows); // no step, on a particle file

// Jobs that between them hold every kind of state and of record. They run for as many steps as they are given.
extern const size_t job_kinds;
const char *job_of_kind(size_t kind);

// A job's arguments, with as many steps as take about `seconds` on the lab's daemon, and a few snapshots.
const char *job_lasting(const char *file, double seconds);

// Runs or fetches, as an admin, into a new folder, and gives its name.
const char *results_of_run(const char *arguments);
const char *results_of_job(uint64_t id); // waits for it to be done

// Every file must have the same bytes, but for the summary's times and ids.
void assert_same_results(const char *folder, const char *expected);
