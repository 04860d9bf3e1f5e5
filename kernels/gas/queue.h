// A group's queue of work, first in and first out. All its lanes call each function together.
#pragma once

#include "kernels/step/team.h"

constexpr int QUEUE_PLACES = 128;
constexpr uint32_t NO_WORK = UINT32_MAX;

typedef struct {
    uint32_t *places; // QUEUE_PLACES, which the lanes share
    uint32_t head, length;
} Queue;

// Adds each lane's work, unless that is NO_WORK. Gives false to a lane whose work did not fit.
TEAM_FUNCTION bool queue_push(Queue *queue, uint32_t work) {
    uint32_t count, place = queue->length + group_rank(work != NO_WORK, &count);
    if (work != NO_WORK && place < QUEUE_PLACES)
        queue->places[(queue->head + place) % QUEUE_PLACES] = work;
    queue->length = queue->length + count < QUEUE_PLACES ? queue->length + count : (uint32_t)QUEUE_PLACES;
    group_sync();
    return work == NO_WORK || place < QUEUE_PLACES;
}

// Gives work to the lanes that want some, while it lasts, and NO_WORK to the others.
TEAM_FUNCTION uint32_t queue_pop(Queue *queue, bool wants) {
    uint32_t count, place = group_rank(wants, &count);
    uint32_t work = wants && place < queue->length ? queue->places[(queue->head + place) % QUEUE_PLACES] : NO_WORK;
    count = count < queue->length ? count : queue->length;
    queue->head += count;
    queue->length -= count;
    group_sync();
    return work;
}
