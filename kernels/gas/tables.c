#include "kernels/gas/tables.h"

#include "kernels/physics/electron.h"
#include "proto/gas.h"

#include <float.h>

#define SPEED_SQUARED_PER_EV (2 * ELEMENTARY_CHARGE / ELECTRON_MASS)
#define WORDS 0x1p32

// Opal, Peterson and Beaty, J. Chem. Phys. 55 (1971) 4100, in eV. Any other gas takes its ionisation energy.
static const struct {
    const char *name;
    double energy;
} opal_energies[] = {
    {"He", 15.8}, {"Ne", 24.2}, {"Ar", 10.0},  {"Kr", 9.6},   {"Xe", 8.7},  {"H2", 8.3},    {"N2", 13.0},  {"O2", 17.4},
    {"CO", 14.2}, {"NO", 13.6}, {"H2O", 13.0}, {"NH3", 10.8}, {"CH4", 7.3}, {"C2H2", 10.0}, {"CO2", 13.8},
};

static uint32_t species_or_none(Model *model, const Nbody__Job *job, const char *name) {
    int index = job_species_index(job, name);
    if (index < 0)
        return NO_SPECIES;
    model->species[index].is_fixed = true;
    return (uint32_t)index;
}

void gas_model_init(Model *model, const Nbody__Job *job) {
    Gas *gas = &model->gas;
    gas->component_count = (uint32_t)job->gas->n_components;
    gas->charge_to_mass = -ELEMENTARY_CHARGE / ELECTRON_MASS;
    gas->gyration = float3_from(vector_scale(model->magnetic, gas->charge_to_mass));
    gas->turning_rate = (float)vector_length(float3_widen(gas->gyration));
    gas->form = (gas->turning_rate > 0 ? FORM_MAGNETIC : 0) | (gas->component_count > 1 ? FORM_MIXTURE : 0) |
                (model->walls.count > 0 ? FORM_WALLS : 0);
    gas->longest_flight = ELECTRON_MAX_TURN / fmaxf(gas->turning_rate, FLT_MIN);
    gas->electron = (uint32_t)job_species_index(job, "electron");
    gas->ion = species_or_none(model, job, "ion");
    gas->anion = species_or_none(model, job, "anion");
    model->species[gas->electron].collides = true;
    gas->swarm_step = UINT64_MAX;
    if (job->output->has_swarm_after)
        gas->swarm_step = (uint64_t)ceil(job->output->swarm_after / model->step * (1 - 4 * DBL_EPSILON));
    model->litter = model->source_count == 0 && gas->ion != NO_SPECIES && gas->anion == NO_SPECIES ? 2 : 1;
    model->forces.equal_strength &= gas->ion == NO_SPECIES && gas->anion == NO_SPECIES;
}

// The lower edge of a bin or a band.
static double cell_start(uint32_t cell, int bits) {
    return single_from_bits((cell + ((127 + GAS_LOWEST_OCTAVE) << bits)) << (23 - bits));
}

static double bin_start_ev(uint32_t bin) {
    return cell_start(bin, GAS_BIN_BITS) / SPEED_SQUARED_PER_EV;
}

// The integral of a cross section over energy. Between rows it is a straight line. Before the first, an elastic one
// keeps its value and any other is zero. After the last it falls as 1 / speed, so the collision rate keeps its value.
// *row only moves forward, for a caller whose intervals do.
static double integrate(const Nbody__CrossSection *section, size_t *row, double from, double to) {
    size_t last_row = cross_section_length(section) - 1;
    CrossSectionPoint first = cross_section_point(section, 0), last = cross_section_point(section, last_row);
    double sum = 0;
    if (from < first.energy && cross_section_is_elastic(section))
        sum += first.area * (fmin(to, first.energy) - from);
    if (to > last.energy)
        sum += 2 * last.area * sqrt(last.energy) * (sqrt(to) - sqrt(fmax(from, last.energy)));
    for (; *row < last_row; ++*row) {
        CrossSectionPoint a = cross_section_point(section, *row), b = cross_section_point(section, *row + 1);
        double start = fmax(from, a.energy), end = fmin(to, b.energy);
        if (end > start)
            sum +=
                (end - start) * (a.area + (b.area - a.area) * (((start + end) / 2 - a.energy) / (b.energy - a.energy)));
        if (b.energy > to)
            break;
    }
    return sum;
}

// Each bin's mean collision rate, over the part of it in which the electron has the energy to lose.
static void bin_rates(const Nbody__CrossSection *section, double molecules, double *rates) {
    double threshold = cross_section_is_elastic(section) ? 0 : section->parameter;
    size_t row = 0;
    for (uint32_t bin = 0; bin < GAS_BINS; bin++) {
        double from = fmax(bin_start_ev(bin), threshold), to = bin_start_ev(bin + 1);
        double speed = sqrt((from + to) / 2 * SPEED_SQUARED_PER_EV);
        rates[bin] = to > from ? molecules * speed * integrate(section, &row, from, to) / (to - from) : 0;
    }
}

static float table_end(const Nbody__CrossSection *section) {
    CrossSectionPoint last = cross_section_point(section, cross_section_length(section) - 1);
    return last.area > 0 ? (float)(last.energy * SPEED_SQUARED_PER_EV) : INFINITY;
}

static double opal_energy(const Nbody__GasComponent *component) {
    if (component->has_opal_energy)
        return component->opal_energy / ELEMENTARY_CHARGE;
    for (size_t i = 0; i < G_N_ELEMENTS(opal_energies); i++)
        if (g_str_equal(component->name, opal_energies[i].name))
            return opal_energies[i].energy;
    return gas_ionization_energy(component);
}

// A process, and the share of a cross section that leads to it.
typedef struct {
    GasProcess process;
    const Nbody__CrossSection *section;
    double share;
} Channel;

// The channel of this kind that a cross section has, or one whose share is 0.
static Channel channel_of(const Nbody__Gas *gas, const Nbody__GasComponent *component,
                          const Nbody__CrossSection *section, ProcessKind kind) {
    double transfer = 0, partner = 0;
    if (gas->penning && g_str_equal(gas->penning->from, component->name)) {
        partner = gas_ionization_energy(gas->components[gas_component_index(gas, gas->penning->to)]);
        transfer = cross_section_lies_above(section, partner) ? gas->penning->probability : 0;
    }
    const struct {
        Nbody__CrossSection__Kind source;
        double share, secondary;
    } kinds[] = {
        [PROCESS_ATTACHMENT] = {NBODY__CROSS_SECTION__KIND__ATTACHMENT,
                                section->three_body ? 1e-6 * gas_density(gas) : 1, 0},
        [PROCESS_IONIZATION] = {NBODY__CROSS_SECTION__KIND__IONIZATION, 1,
                                gas->sharing == NBODY__GAS__SHARING__OPAL ? opal_energy(component) : 0},
        [PROCESS_PENNING] = {NBODY__CROSS_SECTION__KIND__EXCITATION, transfer, section->parameter - partner},
        [PROCESS_EXCITATION] = {NBODY__CROSS_SECTION__KIND__EXCITATION, 1 - transfer, 0},
    };
    GasProcess process = {kind, (float)(section->parameter * SPEED_SQUARED_PER_EV), table_end(section),
                          (float)(kinds[kind].secondary * SPEED_SQUARED_PER_EV)};
    return (Channel){process, section, section->kind == kinds[kind].source ? kinds[kind].share : 0};
}

static GasComponent list_channels(const Nbody__Gas *gas, const Nbody__GasComponent *component, GArray *channels) {
    uint32_t first = channels->len;
    for (int kind = 0; kind <= PROCESS_EXCITATION; kind++) {
        for (size_t i = 0; i < component->n_cross_sections; i++) {
            Channel channel = channel_of(gas, component, component->cross_sections[i], (ProcessKind)kind);
            if (channel.share > 0)
                g_array_append_val(channels, channel);
        }
    }
    const Nbody__CrossSection *elastic = gas_elastic(component);
    double mass_ratio = elastic->parameter;
    return (GasComponent){(float)(mass_ratio / (1 + mass_ratio)),
                          (float)sqrt(BOLTZMANN_CONSTANT * gas->temperature * mass_ratio / ELECTRON_MASS),
                          table_end(elastic), first, channels->len - first};
}

// Fills in one component's rates and running rates.
static void add_rates(const Nbody__Gas *gas, const Nbody__GasComponent *component, const Channel *channels,
                      uint32_t count, GasRates *rates, float *running, GPtrArray *notes) {
    double molecules = gas_density(gas) * component->fraction;
    g_autofree double *own = g_new(double, GAS_BINS);
    g_autofree double *inelastic = g_new0(double, GAS_BINS);
    for (uint32_t i = 0; i < count; i++) {
        bin_rates(channels[i].section, molecules * channels[i].share, own);
        for (uint32_t bin = 0; bin < GAS_BINS; bin++)
            running[bin * count + i] = (float)(inelastic[bin] += own[bin]);
    }

    const Nbody__CrossSection *elastic = gas_elastic(component);
    bool is_effective = elastic->kind == NBODY__CROSS_SECTION__KIND__EFFECTIVE;
    double lowest_clamped = INFINITY, highest_clamped = 0;
    bin_rates(elastic, molecules, own);
    for (uint32_t bin = 0; bin < GAS_BINS; bin++) {
        double total = is_effective ? fmax(own[bin], inelastic[bin]) : own[bin] + inelastic[bin];
        rates[bin] = (GasRates){(float)inelastic[bin], (float)total};
        if (is_effective && inelastic[bin] > 1.001 * own[bin] && cell_start(bin, GAS_BIN_BITS) < table_end(elastic)) {
            lowest_clamped = fmin(lowest_clamped, bin_start_ev(bin));
            highest_clamped = bin_start_ev(bin + 1);
        }
    }
    if (highest_clamped > 0)
        g_ptr_array_add(notes,
                        g_strdup_printf("%s: the inelastic cross sections sum to more than the effective one at "
                                        "energies between %.3g and %.3g eV, and the elastic one is taken as 0 there",
                                        component->name, lowest_clamped, highest_clamped));
}

// The highest rate of each component at or below each bin.
static float *highest_rates(const Gas *gas, const GasRates *rates) {
    float *highest = g_new(float, (size_t)gas->component_count *GAS_BINS);
    for (uint32_t i = 0; i < gas->component_count * GAS_BINS; i++)
        highest[i] = fmaxf(rates[i].total, i % GAS_BINS == 0 ? 0 : highest[i - 1]);
    return highest;
}

// Bounds each component's rate for an electron no faster than `speed`, whatever the molecule does. Gives a little more
// than their sum.
static double bound_rates(const Gas *gas, const float *highest, double speed, double *bounds) {
    double sum = 1e-3; // even in a gas that lets electrons through
    for (uint32_t i = 0; i < gas->component_count; i++) {
        double relative = (speed + sqrt(3) * gas->components[i].thermal_speed) * (1 + 1e-5);
        sum += bounds[i] = highest[i * GAS_BINS + gas_cell((float)(relative * relative), GAS_BIN_BITS)];
    }
    return sum * (1 + 1e-6);
}

// Trials a second, counting the flights that are cut at `top_speed`.
static double trial_cost(double rate, double speed, double top_speed, double acceleration) {
    enum { DIRECTIONS = 4 };
    double uncut = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
        double along = speed * ((2 * i + 1.0) / DIRECTIONS - 1);
        double time = (sqrt(along * along + top_speed * top_speed - speed * speed) - along) / acceleration;
        uncut -= expm1(-rate * time) / DIRECTIONS;
    }
    return rate / uncut;
}

// A low ceiling wastes few trials on null collisions, and a high one cuts few flights. The choice only affects speed.
static double choose_ceiling(const Gas *gas, const float *highest, uint32_t band, double acceleration) {
    double bounds[GAS_MAX_COMPONENTS], speed = sqrt(cell_start(band, GAS_BAND_BITS));
    double best = INFINITY, least_cost = bound_rates(gas, highest, INFINITY, bounds);
    for (uint32_t above = 2; band + above < GAS_BANDS; above += 1 + above / 8) {
        double ceiling = cell_start(band + above, GAS_BAND_BITS);
        double rate = bound_rates(gas, highest, sqrt(ceiling), bounds);
        if (rate >= least_cost)
            break;
        double cost = trial_cost(rate, speed, sqrt(ceiling), acceleration);
        if (cost < least_cost) {
            least_cost = cost;
            best = ceiling;
        }
    }
    return best;
}

static void add_bands(const Model *model, const Nbody__Gas *from, const GasRates *rates, GasBand *bands,
                      GasShare *shares) {
    const Gas *gas = &model->gas;
    g_autofree float *highest = highest_rates(gas, rates);
    const double townsend = 1e-21; // V m2: a guess at the least field that space charge makes
    double field = fmax(vector_length(model->electric), model->law == LAW_NONE ? 1e-9 : townsend * gas_density(from));
    for (uint32_t band = 0; band < GAS_BANDS; band++) {
        double bounds[GAS_MAX_COMPONENTS], dealt = 0;
        double ceiling = choose_ceiling(gas, highest, band, field * fabs(gas->charge_to_mass));
        double rate = bound_rates(gas, highest, sqrt(ceiling), bounds);
        bands[band] = (GasBand){(float)(M_LN2 / rate), (float)ceiling};
        for (uint32_t i = 0; i < GAS_MAX_COMPONENTS; i++) {
            double words = i + 1 < gas->component_count ? floor(bounds[i] / rate * WORDS) + 1 : WORDS - dealt;
            dealt += words;
            *shares++ = (GasShare){(uint32_t)(dealt - 1), (float)(rate * (words / WORDS) / GAS_DRAW_WORDS)};
        }
    }
}

GasTables gas_tables_build(Model *model, const Nbody__Job *job, GPtrArray *notes) {
    Gas *gas = &model->gas;
    g_autoptr(GArray) list = g_array_sized_new(false, false, sizeof(Channel), 1);
    for (uint32_t i = 0; i < gas->component_count; i++)
        gas->components[i] = list_channels(job->gas, job->gas->components[i], list);
    const Channel *channels = (const Channel *)list->data;

    GasTables tables = {.shares = GAS_BANDS * sizeof(GasBand)};
    tables.rates = tables.shares + GAS_MAX_COMPONENTS * sizeof(GasShare) * GAS_BANDS;
    tables.processes = tables.rates + gas->component_count * sizeof(GasRates) * GAS_BINS;
    tables.running_rates = tables.processes + list->len * sizeof(GasProcess);
    tables.bytes = tables.running_rates + list->len * sizeof(float) * GAS_BINS;
    tables.block = g_malloc0(tables.bytes);

    GasRates *rates = (GasRates *)(tables.block + tables.rates);
    for (uint32_t i = 0; i < list->len; i++)
        ((GasProcess *)(tables.block + tables.processes))[i] = channels[i].process;
    for (uint32_t i = 0; i < gas->component_count; i++) {
        size_t first = gas->components[i].first_process;
        add_rates(job->gas, job->gas->components[i], channels + first, gas->components[i].process_count,
                  rates + i * GAS_BINS, (float *)(tables.block + tables.running_rates) + first * GAS_BINS, notes);
    }
    add_bands(model, job->gas, rates, (GasBand *)tables.block, (GasShare *)(tables.block + tables.shares));
    return tables;
}

void gas_tables_bind(const GasTables *tables, const char *copy, Gas *gas) {
    gas->bands = (const GasBand *)copy;
    gas->shares = (const GasShare *)(copy + tables->shares);
    gas->rates = (const GasRates *)(copy + tables->rates);
    gas->processes = (const GasProcess *)(copy + tables->processes);
    gas->running_rates = (const float *)(copy + tables->running_rates);
}
