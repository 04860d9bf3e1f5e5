// The passes of the tree solver on a CPU.
#pragma once

#include "kernels/cpu/device.h"
#include "kernels/tree/descent.h"
#include "kernels/tree/plan.h"

// Sorts the bodies and finds the cells. Afterwards tree_stands says whether there was room.
void cpu_tree_shape(Tree *tree, int threads);

// Each takes the cells from `first` up to `end` of one layer.
void cpu_tree_summarise(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end);
void cpu_tree_far(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end);
void cpu_tree_near(const Tree *tree, uint32_t first, uint32_t end);

// The field at a body, from a walk of its own through the whole tree.
Field cpu_tree_alone(const Tree *tree, const Target *point);
