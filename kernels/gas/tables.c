#include "kernels/gas/tables.h"

#include "kernels/gas/bands.h"
#include "kernels/gas/columns.h"
#include "proto/gas.h"

constexpr double SPEED_SQUARED_PER_EV = 2 * ELEMENTARY_CHARGE / ELECTRON_MASS;

// Opal, Peterson and Beaty, J. Chem. Phys. 55 (1971) 4100, in eV. Any other gas takes its ionisation energy.
static const struct {
    const char *name;
    double energy;
} opal_energies[] = {
    {"He", 15.8}, {"Ne", 24.2}, {"Ar", 10.0},  {"Kr", 9.6},   {"Xe", 8.7},  {"H2", 8.3},    {"N2", 13.0},  {"O2", 17.4},
    {"CO", 14.2}, {"NO", 13.6}, {"H2O", 13.0}, {"NH3", 10.8}, {"CH4", 7.3}, {"C2H2", 10.0}, {"CO2", 13.8},
};

static double bin_start_ev(uint32_t bin) {
    return gas_cell_start(bin, GAS_BIN_BITS) / SPEED_SQUARED_PER_EV;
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

// A bin's mean collision rate with one molecule in a cubic metre, over the part of the bin in which the electron has
// the energy to lose.
static double bin_rate(const Nbody__CrossSection *section, size_t *row, uint32_t bin) {
    double threshold = cross_section_is_elastic(section) ? 0 : section->parameter;
    double from = fmax(bin_start_ev(bin), threshold), to = bin_start_ev(bin + 1);
    if (to <= from)
        return 0;
    return sqrt((from + to) / 2 * SPEED_SQUARED_PER_EV) * integrate(section, row, from, to) / (to - from);
}

static float table_end(const Nbody__CrossSection *section) {
    CrossSectionPoint last = cross_section_point(section, cross_section_length(section) - 1);
    return (float)(fmin(last.area > 0 ? last.energy : INFINITY, GAS_MAX_ENERGY) * SPEED_SQUARED_PER_EV);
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
        [PROCESS_LOSS] = {NBODY__CROSS_SECTION__KIND__EXCITATION, 1 - transfer, 0},
    };
    GasProcess process = {kind, (float)(section->parameter * SPEED_SQUARED_PER_EV), table_end(section),
                          (float)(kinds[kind].secondary * SPEED_SQUARED_PER_EV)};
    return (Channel){process, section, section->kind == kinds[kind].source ? kinds[kind].share : 0};
}

static GasComponent list_channels(const Nbody__Gas *gas, const Nbody__GasComponent *component, GArray *channels) {
    uint32_t first = channels->len;
    for (int kind = 0; kind <= PROCESS_LOSS; kind++) {
        for (size_t i = 0; i < component->n_cross_sections; i++) {
            Channel channel = channel_of(gas, component, component->cross_sections[i], (ProcessKind)kind);
            if (channel.share > 0)
                g_array_append_val(channels, channel);
        }
    }
    Channel beyond = {{PROCESS_LOSS, 0, 0, 0}, gas_elastic(component), 0};
    g_array_append_val(channels, beyond);
    return (GasComponent){first, channels->len - first};
}

// Fills in one component's rates and columns. The last of its channels is the elastic one.
static void add_rates(const Nbody__Gas *gas, const Nbody__GasComponent *component, const Channel *channels,
                      uint32_t count, GasRates *rates, GasColumn *columns, GPtrArray *notes) {
    double molecules = gas_density(gas) * component->fraction;
    const Nbody__CrossSection *elastic = gas_elastic(component);
    bool is_effective = elastic->kind == NBODY__CROSS_SECTION__KIND__EFFECTIVE;
    g_autofree double *own = g_new(double, count);
    g_autofree size_t *rows = g_new0(size_t, count);
    double lowest_clamped = INFINITY, highest_clamped = 0;
    for (uint32_t bin = 0; bin < GAS_BINS; bin++) {
        double inelastic = 0, given = molecules * bin_rate(elastic, &rows[count - 1], bin);
        for (uint32_t i = 0; i + 1 < count; i++)
            inelastic += own[i] = molecules * channels[i].share * bin_rate(channels[i].section, &rows[i], bin);
        double total = is_effective ? fmax(given, inelastic) : given + inelastic;
        bool is_beyond = gas_cell_start(bin, GAS_BIN_BITS) >= table_end(elastic);
        double listed = is_beyond ? total : inelastic;
        own[count - 1] = listed - inelastic;
        rates[bin] = (GasRates){(float)listed, (float)total};
        gas_columns_fill(own, count, listed, columns + (size_t)bin * count);
        if (is_effective && inelastic > 1.001 * given && !is_beyond) {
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

GasTables gas_tables_build(Model *model, const Nbody__Job *job, GPtrArray *notes) {
    Gas *gas = &model->gas;
    g_autoptr(GArray) list = g_array_sized_new(false, false, sizeof(Channel), 1);
    for (uint32_t i = 0; i < gas->component_count; i++)
        gas->components[i] = list_channels(job->gas, job->gas->components[i], list);
    const Channel *channels = (const Channel *)list->data;

    GasTables tables = {.component_columns = GAS_BAND_ROWS * sizeof(GasBand)};
    tables.rates_per_word = tables.component_columns + GAS_BAND_ROWS * sizeof(GasColumn) * GAS_MAX_COMPONENTS;
    tables.rates = tables.rates_per_word + GAS_BAND_ROWS * sizeof(float) * GAS_MAX_COMPONENTS;
    tables.processes = tables.rates + gas->component_count * sizeof(GasRates) * GAS_BINS;
    tables.process_columns = tables.processes + list->len * sizeof(GasProcess);
    tables.bytes = tables.process_columns + list->len * sizeof(GasColumn) * GAS_BINS;
    tables.block = g_malloc0(tables.bytes);

    GasRates *rates = (GasRates *)(tables.block + tables.rates);
    for (uint32_t i = 0; i < list->len; i++)
        ((GasProcess *)(tables.block + tables.processes))[i] = channels[i].process;
    for (uint32_t i = 0; i < gas->component_count; i++) {
        size_t first = gas->components[i].first_process;
        add_rates(job->gas, job->gas->components[i], channels + first, gas->components[i].process_count,
                  rates + i * GAS_BINS, (GasColumn *)(tables.block + tables.process_columns) + first * GAS_BINS, notes);
    }
    gas_bands_fill(model, gas_density(job->gas), rates, (GasBand *)tables.block,
                   (GasColumn *)(tables.block + tables.component_columns),
                   (float *)(tables.block + tables.rates_per_word));
    return tables;
}

void gas_tables_bind(const GasTables *tables, const char *copy, Gas *gas) {
    gas->bands = (const GasBand *)copy;
    gas->component_columns = (const GasColumn *)(copy + tables->component_columns);
    gas->rates_per_word = (const float *)(copy + tables->rates_per_word);
    gas->rates = (const GasRates *)(copy + tables->rates);
    gas->processes = (const GasProcess *)(copy + tables->processes);
    gas->process_columns = (const GasColumn *)(copy + tables->process_columns);
}
