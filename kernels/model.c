#include "kernels/model.h"

#include "kernels/gas/model.h"

// The most that a direct sum makes.
constexpr double MIXED_ERROR = 1e-5;
constexpr double DOUBLE_ERROR = 1e-12;

constexpr int STRIDES_ACROSS_GAP = 64; // or up to twice as many

static const ShapeKind shape_kinds[] = {
    [NBODY__GROUP__SHAPE__POINT] = SHAPE_POINT, [NBODY__GROUP__SHAPE__CUBE] = SHAPE_CUBE,
    [NBODY__GROUP__SHAPE__BALL] = SHAPE_BALL,   [NBODY__GROUP__SHAPE__GAUSSIAN] = SHAPE_GAUSSIAN,
    [NBODY__GROUP__SHAPE__LINE] = SHAPE_LINE,   [NBODY__GROUP__SHAPE__PLUMMER] = SHAPE_PLUMMER,
};

static Vector vector_or_zero(size_t count, const double *values) {
    return count == 3 ? vector_load(values) : vector(0, 0, 0);
}

static uint32_t species_of(const Nbody__Job *job, const char *name) {
    return (uint32_t)job_species_index(job, name);
}

static Shape model_shape(const Model *model, const Nbody__Job *job, const Nbody__Group *group) {
    Vector from = vector_or_zero(group->n_from, group->from);
    Shape shape = {
        .kind = shape_kinds[group->shape],
        .size = group->size,
        .center = {vector_add(vector_or_zero(group->n_center, group->center), from),
                   vector_or_zero(group->n_velocity, group->velocity)},
        .span = vector_subtract(vector_or_zero(group->n_to, group->to), from),
    };
    if (model->law == LAW_GRAVITY)
        shape.binding = -model->coupling * (double)group->count * model->species[species_of(job, group->species)].mass;
    return shape;
}

Order model_populate_order(const Model *model, const Nbody__Job *job, const Nbody__Group *group, uint32_t first) {
    Order order = {.first = first, .count = (uint32_t)group->count};
    if (!group->file) {
        order.shape = model_shape(model, job, group);
        order.species = species_of(job, group->species);
    }
    return order;
}

double model_starting_electrons(const Model *model, const Nbody__Job *job, const Particle *file_rows) {
    double weight = 0;
    for (uint64_t i = 0, rows = job_file_row_count(job); i < rows; i++)
        weight += file_rows[i].species == model->carrier ? file_rows[i].weight : 0;
    for (size_t i = 0; i < job->n_particles; i++)
        if (!job->particles[i]->file && species_of(job, job->particles[i]->species) == model->carrier)
            weight += (double)job->particles[i]->count;
    return weight;
}

static void add_wall(Walls *walls, int axis, const Nbody__Wall *wall) {
    if (!wall)
        return;
    bool reflects = wall->kind == NBODY__WALL__KIND__REFLECT;
    if (wall->has_min)
        walls->sides[walls->count++] = (Wall){axis, reflects, -1, wall->min};
    if (wall->has_max)
        walls->sides[walls->count++] = (Wall){axis, reflects, +1, wall->max};
    if (axis == WALL_RADIAL)
        walls->center = vector_or_zero(wall->n_center, wall->center);
}

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

static void add_rule(Model *model, Species *species, const Nbody__Job *job, const Nbody__Rule *from) {
    Rule *rule = &model->rules[species->end_rule++];
    *rule = (Rule){.per_step = from->per_step,
                   .per_time = from->per_time,
                   .per_length = from->per_length,
                   .spread = from->spread,
                   .removes = from->remove,
                   .comoving = from->born == NBODY__RULE__BORN__COMOVING,
                   .product_count = (uint8_t)from->n_create};
    for (size_t i = 0; i < MIN(from->n_create, G_N_ELEMENTS(rule->products)); i++)
        rule->products[i] = (uint8_t)species_of(job, from->create[i]);
    species->has_step_rules |= rule->per_step > 0;
    species->per_time += rule->per_time;
    species->per_length += rule->per_length;
    if (rule->product_count > 0) {
        species->creates_per_time += rule->per_time;
        species->creates_per_length += rule->per_length;
        model->litter = common_divisor(rule->product_count, model->litter);
    }
}

static void add_species(Model *model, const Nbody__Job *job) {
    uint32_t rules = 0;
    model->species_count = (uint32_t)job->n_species;
    for (uint32_t i = 0; i < model->species_count; i++) {
        Species *species = &model->species[i];
        *species = (Species){.mass = job->species[i]->mass,
                             .charge = job->species[i]->charge,
                             .drifts = job->species[i]->has_mobility,
                             .mobility = job->species[i]->mobility,
                             .first_rule = rules,
                             .end_rule = rules};
        for (size_t r = 0; r < job->n_rules; r++)
            if (species_of(job, job->rules[r]->species) == i)
                add_rule(model, species, job, job->rules[r]);
        rules = species->end_rule;
    }
}

typedef struct {
    double least, greatest;
} Range;

static void range_include(Range *range, double value) {
    range->least = fmin(range->least, value);
    range->greatest = fmax(range->greatest, value);
}

static void include_species(Range *strengths, const Model *model, uint32_t species, double weight) {
    Particle particle = particle_make(model, species, (Motion){}, weight, 0);
    range_include(strengths, particle_strength(model, &particle));
}

// The strengths of all the particles that the job can ever hold. A newborn has its parent's weight.
static void survey_strengths(Model *model, const Nbody__Job *job, const Particle *file_rows) {
    Range strengths = {INFINITY, -INFINITY}, weights = {1, 1};
    for (uint64_t i = 0, rows = job_file_row_count(job); i < rows; i++) {
        range_include(&strengths, particle_strength(model, &file_rows[i]));
        range_include(&weights, file_rows[i].weight);
    }
    for (size_t i = 0; i < job->n_particles; i++)
        if (!job->particles[i]->file)
            include_species(&strengths, model, species_of(job, job->particles[i]->species), 1);
    for (uint32_t i = 0; i < model->source_count; i++)
        include_species(&strengths, model, model->sources[i].species, 1);
    for (size_t i = 0; i < job->n_rules; i++) {
        for (uint32_t p = 0; p < model->rules[i].product_count; p++) {
            include_species(&strengths, model, model->rules[i].products[p], weights.least);
            include_species(&strengths, model, model->rules[i].products[p], weights.greatest);
        }
    }
    model->forces.equal_strength = strengths.least == strengths.greatest;
    if (strengths.least <= strengths.greatest)
        model->forces.strongest = fmax(fabs(strengths.least), fabs(strengths.greatest));
}

static void set_law(Model *model, const Nbody__Job *job) {
    bool natural = job->units == NBODY__JOB__UNITS__NATURAL;
    if (job->interaction->law == NBODY__INTERACTION__LAW__COULOMB) {
        model->law = LAW_COULOMB;
        model->coupling = natural ? 1 : COULOMB_CONSTANT;
    } else if (job->interaction->law == NBODY__INTERACTION__LAW__GRAVITY) {
        model->law = LAW_GRAVITY;
        model->coupling = natural ? -1 : -GRAVITATIONAL_CONSTANT;
    }
    model->forces.softening = job->interaction->softening;
    model->forces.planar = job->dimensions == 2;
    model->forces.precise = job->interaction->precision == NBODY__INTERACTION__PRECISION__DOUBLE ||
                            job->interaction->tolerance < MIXED_ERROR;
}

// The wall that the field drives electrons to most directly.
static void find_anode(Model *model) {
    double strongest = 0;
    for (int i = 0; model->carrier != ALL_SPECIES && i < model->walls.count; i++) {
        Wall wall = model->walls.sides[i];
        double pull = wall.outward * model->species[model->carrier].charge * vector_get(model->electric, wall.axis);
        if (wall.axis != WALL_RADIAL && !wall.reflects && pull > strongest) {
            strongest = pull;
            model->anode = wall;
            model->has_anode = true;
        }
    }
}

// Each round follows the rules back by one more generation.
static void mark_feeders(Model *model) {
    for (uint32_t round = 0; round < model->species_count; round++) {
        for (uint32_t i = 0; i < model->species_count; i++) {
            Species *species = &model->species[i];
            species->feeds_avalanche |= i == model->carrier;
            for (uint32_t r = species->first_rule; r < species->end_rule; r++)
                for (uint32_t p = 0; p < model->rules[r].product_count; p++)
                    species->feeds_avalanche |= model->species[model->rules[r].products[p]].feeds_avalanche;
        }
    }
}

// The far images take a small part of the error that the job's solver is allowed.
static void set_plates(Model *model, const Nbody__Job *job) {
    const Nbody__Wall *wall = job_conductor(job);
    const Nbody__Interaction *interaction = job->interaction;
    model->forces.stride = model->bodies_each = job_bodies_each(job);
    model->has_signal = job_has_signal(job);
    model->has_far_images = model->bodies_each == 3;
    model->forces.equal_strength &= model->bodies_each == 1;
    model->limit = MIN(model->limit, JOB_MAX_PARTICLES / model->bodies_each);
    if (!wall)
        return;
    bool is_double = interaction->precision == NBODY__INTERACTION__PRECISION__DOUBLE;
    double allowed = interaction->solver == NBODY__INTERACTION__SOLVER__TREE     ? 1
                     : is_double                                                 ? DOUBLE_ERROR
                     : interaction->solver == NBODY__INTERACTION__SOLVER__DIRECT ? MIXED_ERROR
                                                                                 : 1;
    double accuracy = fmax(fmin(allowed, interaction->tolerance), DOUBLE_ERROR) / 30;
    model->plates = (Plates){.axis = wall == job->walls->x   ? 0
                                     : wall == job->walls->y ? 1
                                                             : 2,
                             .low = wall->has_min ? wall->min : -INFINITY,
                             .high = wall->has_max ? wall->max : INFINITY,
                             .accuracy = accuracy,
                             .reach = plates_reach_for(accuracy),
                             .terms = plates_terms_for(accuracy)};
}

static bool both_signs_coast(const Model *model, const Nbody__Job *job, const Particle *file_rows) {
    Range charges = {0, 0};
    for (uint32_t i = 0; i < model->species_count; i++)
        range_include(&charges, model->species[i].coasts ? model->species[i].charge : 0);
    for (uint64_t i = 0, rows = job_file_row_count(job); i < rows; i++)
        range_include(&charges, model->species[file_rows[i].species].coasts ? file_rows[i].charge : 0);
    return charges.least < 0 && charges.greatest > 0;
}

// Whether their own forces can bring drifting particles to rest, against a reflecting wall or in pairs of opposite
// charge. A step that keeps growing would throw them apart again.
static bool drift_can_stall(const Model *model) {
    // A softened charge's field peaks at 2 / sqrt(27) of this.
    double pair_field = model->coupling * model->forces.strongest / pow(model->forces.softening, 2);
    bool is_swept = vector_length(model->electric) > 2 / sqrt(27) * pair_field;
    for (int i = 0; i < model->walls.count; i++) {
        const Wall *wall = &model->walls.sides[i];
        if (wall->reflects && (!is_swept || wall->axis == WALL_RADIAL || vector_get(model->electric, wall->axis) != 0))
            return true;
    }
    return !is_swept && model->can_shield;
}

// A source or a swarm's measurement needs every step. Ions that are held in place are left alone only by walls.
static void set_coasting(Model *model, const Nbody__Job *job, const Particle *file_rows) {
    double mobility = 0;
    for (uint32_t i = 0; i < model->species_count; i++) {
        Species *species = &model->species[i];
        species->is_fixed &= species->mobility == 0;
        species->coasts = (species->drifts || species->is_fixed) && species->first_rule == species->end_rule;
        mobility = fmax(mobility, species->coasts ? species->mobility : 0);
        model->coasts |= species->coasts && (species->drifts || model->walls.count > 0);
    }
    model->coasts &= model->source_count == 0 && !model->measures_swarm;
    model->can_shield = model->law != LAW_NONE && both_signs_coast(model, job, file_rows);
    model->coasts &= model->law == LAW_NONE || mobility == 0 || !drift_can_stall(model);
    double each_step = mobility * fabs(vector_get(model->electric, model->plates.axis)) * model->step;
    bool crosses = model->has_signal && each_step > 0;
    double stride = crosses ? (model->plates.high - model->plates.low) / each_step / STRIDES_ACROSS_GAP : INFINITY;
    model->gap_stride = UINT64_C(1) << ilogb(fmin(fmax(stride, 1), (double)JOB_MAX_STEPS));
    // With no forces a drift is exact at any stride.
    model->least_stride = crosses && model->law == LAW_NONE ? model->gap_stride : 1;
}

void model_init(Model *model, const Nbody__Job *job, const Particle *file_rows) {
    *model = (Model){
        .seed = job->seed,
        .step = job->time->step,
        .last_step = job_step_count(job),
        .carrier = species_of(job, "electron"),
        .electric = vector_or_zero(job->field->n_electric, job->field->electric),
        .magnetic = vector_or_zero(job->field->n_magnetic, job->field->magnetic),
        .limit =
            job->population->has_limit ? (uint32_t)MIN(job->population->limit, JOB_MAX_PARTICLES) : JOB_MAX_PARTICLES,
        .saturates = job->population->at_limit == NBODY__POPULATION__AT_LIMIT__SATURATE,
        .series_every = job->output->series_every,
        .snapshot_every = job->output->snapshot_every,
        .measures_swarm = job->output->has_swarm_after,
        .merges_rows = job->replicas > 1,
        .records_absorbed = job->output->absorbed,
        .source_count = (uint32_t)job->n_sources,
    };
    model->has_magnetic = vector_dot(model->magnetic, model->magnetic) > 0;
    set_law(model, job);
    add_species(model, job);
    const Nbody__Wall *walls[] = {job->walls->x, job->walls->y, job->walls->z, job->walls->radius};
    for (int axis = 0; axis <= WALL_RADIAL; axis++)
        add_wall(&model->walls, axis, walls[axis]);
    for (size_t i = 0; i < job->n_sources; i++) {
        const Nbody__Group *source = job->sources[i];
        model->sources[i] =
            (Source){model_shape(model, job, source), source->per_time, species_of(job, source->species)};
        model->litter = 1;
    }
    survey_strengths(model, job, file_rows);
    if (job->gas)
        gas_model_init(model, job);
    model->resample_above = JOB_MAX_PARTICLES;
    if (job->population->at_limit == NBODY__POPULATION__AT_LIMIT__RESAMPLE) {
        model->resample_above = model->limit;
        model->limit = JOB_MAX_PARTICLES;
        model->forces.equal_strength = false;
    }
    set_plates(model, job);
    set_coasting(model, job, file_rows);
    find_anode(model);
    mark_feeders(model);
    model->is_plain =
        model->law != LAW_NONE && model->walls.count == 0 && job->n_rules == 0 && job->n_sources == 0 && !job->gas;
    for (uint32_t i = 0; i < model->species_count; i++)
        model->is_plain &= !model->species[i].drifts;
    model->has_yield =
        model->has_anode || model->has_signal || model->coasts || (model->merges_rows && !model->is_plain);
}

bool model_creates(const Model *model) {
    return model->litter > 0;
}
