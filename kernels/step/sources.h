// Sources emit at even intervals: the k-th particle at time (k + 1/2) / rate.
#pragma once

#include "kernels/step/family.h"

PORTABLE double source_emitted_by(const Model *model, const Source *source, uint64_t step) {
    return floor(source->per_time * ((double)step * model->step) + 0.5);
}

// In the step that follows `step`, from all sources.
PORTABLE uint32_t sources_emissions(const Model *model, uint64_t step) {
    double count = 0;
    for (uint32_t i = 0; i < model->source_count; i++)
        count +=
            source_emitted_by(model, &model->sources[i], step + 1) - source_emitted_by(model, &model->sources[i], step);
    return (uint32_t)fmin(count, (double)JOB_MAX_PARTICLES);
}

// Starts a family with the step's emission of this index.
TEAM_FUNCTION void sources_emit(Family *family, uint32_t replica, uint64_t step, uint32_t index) {
    const Model *model = family->model;
    double rank = index;
    for (uint32_t i = 0; i < model->source_count; i++) {
        const Source *source = &model->sources[i];
        double before = source_emitted_by(model, source, step);
        double count = source_emitted_by(model, source, step + 1) - before;
        if (rank < count) {
            double time = (before + rank + 0.5) / source->per_time - (double)step * model->step;
            Motion motion = shape_draw(&source->shape, &family->random, model->forces.planar);
            if (!walls_contain(&model->walls, motion.position))
                tally_fault(family->tally, FAULT_STARTS_OUTSIDE, i);
            Particle particle = particle_make(model, source->species, motion, 1, replica);
            family_add(family, &particle, fmin(fmax(time, 0.0), model->step));
            return;
        }
        rank -= count;
    }
}
