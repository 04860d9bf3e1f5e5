#include "client/options.h"

#include "client/output/terminal.h"
#include "proto/spelling.h"

#include <getopt.h>
#include <string.h>

constexpr int MAX_IDS = 100000;
constexpr int FIRST_LONG_CODE = 256;

typedef struct {
    const char *name;
    char letter;
    enum { FLAG, TEXT, LIST } kind;
    size_t member;
    const char *value, *help;
} Option;

#define MEMBER(name) offsetof(Options, name)

static const Option table[] = {
    {"output", 'o', TEXT, MEMBER(output), "DIR", "the folder to write into"},
    {"format", 0, TEXT, MEMBER(format), "openpmd|csv", "the format in which to write particles"},
    {"force", 0, FLAG, MEMBER(force), nullptr, "overwrite files that are not this job's results"},
    {"set", 0, LIST, MEMBER(settings), "KEY=VALUE", "override a key of the job, as in time.steps=100"},
    {"sweep", 0, LIST, MEMBER(sweeps), "KEY=A,B,C", "a job for each value; repeat it for all combinations"},
    {"whole-sweep", 0, FLAG, MEMBER(whole_sweep), nullptr, "every job that was submitted with this one"},
    {"after", 0, TEXT, MEMBER(after), "ID", "start when that job is done; cancel if it ends otherwise"},
    {"result", 0, TEXT, MEMBER(result), "KEY", "the column of a sweep's table to draw, such as gain"},
    {"against", 0, TEXT, MEMBER(against), "KEY", "the swept key to draw it against"},
    {"local", 0, FLAG, MEMBER(local), nullptr, "use a private daemon, which checkpoints into the result folder"},
    {"backend", 0, TEXT, MEMBER(backend), "auto|cuda|cpu", "what the private daemon runs on"},
    {"all", 'a', FLAG, MEMBER(all), nullptr, "every job, however old"},
    {"mine", 0, FLAG, MEMBER(mine), nullptr, "only your own jobs"},
    {"prometheus", 0, FLAG, MEMBER(prometheus), nullptr, "print metrics in Prometheus' text format"},
    {"undo", 0, FLAG, MEMBER(undo), nullptr, "start jobs again"},
    {"json", 0, FLAG, MEMBER(json), nullptr, "print JSON"},
    {"socket", 0, TEXT, MEMBER(socket), "PATH", "the daemon's socket (default: NBODY_SOCKET, else the service's)"},
    {"host", 0, TEXT, MEMBER(host), "USER@HOST", "reach the daemon through ssh"},
    {"patience", 0, TEXT, MEMBER(patience), "SECONDS", "how long to wait for a daemon that went away (default: 600)"},
    {"help", 'h', FLAG, MEMBER(help), nullptr, "describe a command"},
    {"version", 0, FLAG, MEMBER(version), nullptr, "print the version"},
};

static void store(Options *options, const Option *option, char *value) {
    g_ptr_array_add(options->given, (char *)option->name);
    if (option->kind == FLAG) {
        G_STRUCT_MEMBER(bool, options, option->member) = true;
    } else if (option->kind == TEXT) {
        G_STRUCT_MEMBER(const char *, options, option->member) = value;
    } else {
        char ***list = G_STRUCT_MEMBER_P(options, option->member);
        size_t length = *list ? g_strv_length(*list) : 0;
        *list = g_renew(char *, *list, length + 2);
        (*list)[length] = value;
        (*list)[length + 1] = nullptr;
    }
}

static int code_of(size_t index) {
    return table[index].letter ? table[index].letter : FIRST_LONG_CODE + (int)index;
}

static bool refuse_unknown(const char *word, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        g_ptr_array_add(names, g_strconcat("--", table[i].name, nullptr));
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    g_autofree char *advice = spelling_advice(name, names);
    return refuse(error, NBODY_ERROR_INPUT, "unknown option '%s'; %s", word, advice);
}

bool options_parse(Options *options, int count, char **words, GError **error) {
    struct option long_options[G_N_ELEMENTS(table) + 1] = {};
    g_autoptr(GString) letters = g_string_new("-:"); // options and arguments may mix, whatever POSIXLY_CORRECT says
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        long_options[i] = (struct option){table[i].name, table[i].kind != FLAG, nullptr, code_of(i)};
        if (table[i].letter)
            g_string_append_printf(letters, table[i].kind == FLAG ? "%c" : "%c:", table[i].letter);
    }
    options->given = g_ptr_array_new();
    char **argument = options->arguments = g_new0(char *, (size_t)count + 1);
    bool is_valid = true; // parsing goes on past a fault, since a later --json says how to report it
    for (int code, at = 1; (code = getopt_long(count, words, letters->str, long_options, nullptr)) != -1; at = optind) {
        if (is_valid && code == '?')
            is_valid = refuse_unknown(words[at], error);
        if (is_valid && (code == ':' || (code != 1 && optarg && !*optarg)))
            is_valid = refuse(error, NBODY_ERROR_INPUT, "%s needs a value", words[at]);
        if (code == 1)
            *argument++ = optarg;
        for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
            if (code == code_of(i))
                store(options, &table[i], optarg);
    }
    while (optind < count)
        *argument++ = words[optind++];
    return is_valid;
}

void options_clear(Options *options) {
    g_clear_pointer(&options->given, g_ptr_array_unref);
    g_free(options->arguments);
    g_free(options->settings);
    g_free(options->sweeps);
}

void options_print_help(const char *names) {
    g_auto(GStrv) wanted = g_strsplit(names, " ", -1);
    Table *help = table_create("\t");
    for (const Option *option = table; option < table + G_N_ELEMENTS(table); option++) {
        if (!g_strv_contains((const char *const *)wanted, option->name))
            continue;
        const char letter[] = {'-', option->letter, ',', 0};
        table_add(help, "  %3s --%s %s", option->letter ? letter : "", option->name,
                  option->value ? option->value : "");
        table_add(help, "%s", option->help);
    }
    table_print(help);
}

bool parse_id(const char *text, uint64_t *id, GError **error) {
    return g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, id, nullptr) ||
           refuse(error, NBODY_ERROR_INPUT, "'%s' is not a job's id; `nbody list` shows them", text);
}

GArray *parse_ids(char **texts, GError **error) {
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    for (; *texts; texts++) {
        g_auto(GStrv) ends = g_strsplit(*texts, "-", 2);
        uint64_t first, last;
        if (g_strv_length(ends) != 2 || !parse_id(ends[0], &first, nullptr) || !parse_id(ends[1], &last, nullptr) ||
            last < first) {
            if (!parse_id(*texts, &first, error))
                return nullptr;
            last = first;
        }
        if (last - first >= MAX_IDS - ids->len) {
            g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a command can take at most %d jobs", MAX_IDS);
            return nullptr;
        }
        for (uint64_t id = first; id <= last; id++)
            g_array_append_val(ids, id);
    }
    return g_steal_pointer(&ids);
}
