#include "client/input/lxcat_blocks.h"

#include "client/input/number.h"
#include "proto/spelling.h"

#include <math.h>
#include <string.h>

constexpr int MAX_LABEL_BYTES = 120;
constexpr int MAX_CHOICES = 100;

static const struct {
    const char *word;
    Nbody__CrossSection__Kind kind;
} keywords[] = {
    {"ELASTIC", NBODY__CROSS_SECTION__KIND__ELASTIC},       {"EFFECTIVE", NBODY__CROSS_SECTION__KIND__EFFECTIVE},
    {"MOMENTUM", NBODY__CROSS_SECTION__KIND__EFFECTIVE},    {"EXCITATION", NBODY__CROSS_SECTION__KIND__EXCITATION},
    {"ROTATIONAL", NBODY__CROSS_SECTION__KIND__EXCITATION}, {"ROTATION", NBODY__CROSS_SECTION__KIND__EXCITATION},
    {"IONIZATION", NBODY__CROSS_SECTION__KIND__IONIZATION}, {"ATTACHMENT", NBODY__CROSS_SECTION__KIND__ATTACHMENT},
};

bool lxcat_refuse(const LxcatFile *file, size_t line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return refuse(file->error, NBODY_ERROR_INPUT, "%s:%zu: %s", file->origin, line + 1, problem);
}

bool lxcat_file_open(LxcatFile *file, const char *text, size_t size) {
    if (size > 0 && memchr(text, 0, size))
        return refuse(file->error, NBODY_ERROR_INPUT, "%s is UTF-16, or is not text; save it as UTF-8 text",
                      file->origin);
    file->text = g_strndup(size > 0 ? text : "", size);
    file->lines = g_ptr_array_new();
    for (char *line = file->text; *line;) {
        char *end = line + strcspn(line, "\r\n"), *next = end + (*end == '\r' && end[1] == '\n' ? 2 : *end != 0);
        *end = 0;
        if (strncmp(line, "\xef\xbb\xbf", 3) == 0) // a byte-order mark, which joining files can leave anywhere
            line += 3;
        g_ptr_array_add(file->lines, g_strchomp(line + strspn(line, " \t")));
        line = next;
    }
    return true;
}

void lxcat_file_clear(LxcatFile *file) {
    g_free(file->text);
    if (file->lines)
        g_ptr_array_unref(file->lines);
}

const char *lxcat_line(const LxcatFile *file, size_t line) {
    return line < file->lines->len ? file->lines->pdata[line] : "";
}

size_t lxcat_skip_blank(const LxcatFile *file, size_t line) {
    while (line < file->lines->len && !*lxcat_line(file, line))
        line++;
    return line;
}

bool lxcat_is_rule(const char *line) {
    return strspn(line, "-") >= 5;
}

int lxcat_numbers(const char *line, double *numbers, int most, const char **rest) {
    const char *line_end = line + strlen(line);
    int count = 0;
    for (; count < most; count++) {
        const char *end = number_parse(line, line_end, &numbers[count]);
        if (end == line || !isfinite(numbers[count]) || (*end && !strchr(" \t/", *end)))
            break;
        line = end + strspn(end, " \t");
    }
    if (rest)
        *rest = line;
    return count;
}

char *lxcat_plain(const char *text) {
    text += strspn(text, " \t");
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_LABEL_BYTES));
    GString *plain = g_string_new(nullptr);
    for (const char *at = valid; *at && g_utf8_next_char(at) <= valid + MAX_LABEL_BYTES; at = g_utf8_next_char(at))
        g_string_append_unichar(plain, g_unichar_iscntrl(g_utf8_get_char(at)) ? ' ' : g_utf8_get_char(at));
    return g_strstrip(g_string_free(plain, false));
}

static int keyword_index(const char *line) {
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (g_str_equal(line, keywords[i].word))
            return (int)i;
    return -1;
}

// The length of the name before a line's `->` or `<->`.
static size_t target_length(const char *line) {
    const char *arrow = strstr(line, "->");
    size_t length = arrow ? (size_t)(arrow - line) - (arrow > line && arrow[-1] == '<') : strlen(line);
    while (length > 0 && g_ascii_isspace(line[length - 1]))
        length--;
    return length;
}

static bool names_target(const char *line, const char *name) {
    return target_length(line) == strlen(name) && g_str_has_prefix(line, name);
}

// "Biagi (Magboltz version 8.9)" and "SIGLO database" are Biagi and SIGLO.
static char *short_name(const char *database) {
    char *name = lxcat_plain(database);
    name[strcspn(name, "(,")] = 0;
    if (g_str_has_suffix(g_strchomp(name), " database"))
        name[strlen(name) - strlen(" database")] = 0;
    return name;
}

static void add_choice(GPtrArray *choices, char *choice) {
    if (choices->len < MAX_CHOICES && !g_ptr_array_find_with_equal_func(choices, choice, g_str_equal, nullptr))
        g_ptr_array_add(choices, choice);
    else
        g_free(choice);
}

static bool is_in_database(const LxcatBlock *block, const char *wanted) {
    g_autofree char *name = short_name(block->database);
    return g_ascii_strcasecmp(name, wanted) == 0 || g_ascii_strcasecmp(block->database, wanted) == 0;
}

static bool starts_table(const LxcatFile *file, size_t line) {
    double row[2];
    return lxcat_is_rule(lxcat_line(file, line)) &&
           lxcat_numbers(lxcat_line(file, lxcat_skip_blank(file, line + 1)), row, 2, nullptr) == 2;
}

// A table of the gas's that no keyword leads to would otherwise be left out in silence. It becomes a block whose
// keyword is its target.
static void list_blocks(const LxcatFile *file, const char *name, GArray *blocks, GPtrArray *targets) {
    const char *database = "";
    size_t named = SIZE_MAX; // the first line since the last table that names the gas
    bool awaits_table = false, is_open = false;
    for (size_t i = 0; i < file->lines->len; i++) {
        const char *line = lxcat_line(file, i);
        int keyword = keyword_index(line);
        if (keyword >= 0) {
            size_t target = lxcat_skip_blank(file, i + 1);
            if (is_open)
                g_array_index(blocks, LxcatBlock, blocks->len - 1).end = i;
            const char *target_line = lxcat_line(file, target);
            LxcatBlock block = {
                keywords[keyword].kind, g_str_has_prefix(line, "ROT"), i, target, file->lines->len, database};
            is_open = names_target(target_line, name) || !*target_line;
            if (is_open)
                g_array_append_val(blocks, block);
            g_autofree char *other = g_strndup(target_line, target_length(target_line));
            add_choice(targets, lxcat_plain(other));
            awaits_table = true;
        } else if (starts_table(file, i)) {
            LxcatBlock orphan = {.keyword = named, .target = named, .database = database};
            if (!awaits_table && named != SIZE_MAX) {
                g_array_append_val(blocks, orphan);
                is_open = false;
            }
            awaits_table = false;
            named = SIZE_MAX;
        } else if (g_str_has_prefix(line, "DATABASE:")) {
            database = line + strlen("DATABASE:") + strspn(line + strlen("DATABASE:"), " \t");
        } else if (names_target(line, name)) {
            named = i;
        }
    }
}

static bool keep_one_database(const LxcatFile *file, const Nbody__GasComponent *component, GArray *blocks) {
    g_autoptr(GPtrArray) choices = g_ptr_array_new_with_free_func(g_free);
    size_t kept = 0, second_line = 0;
    for (size_t i = 0; i < blocks->len; i++) {
        LxcatBlock block = g_array_index(blocks, LxcatBlock, i);
        add_choice(choices, short_name(block.database));
        second_line = choices->len > 1 && second_line == 0 ? block.keyword : second_line;
        if (!component->database || is_in_database(&block, component->database))
            g_array_index(blocks, LxcatBlock, kept++) = block;
    }
    g_array_set_size(blocks, (guint)kept);
    if (component->database ? kept > 0 : choices->len == 1)
        return true;
    g_ptr_array_add(choices, nullptr);
    g_autofree char *list = g_strjoinv("', '", (char **)choices->pdata);
    if (!component->database)
        return lxcat_refuse(file, second_line,
                            "a second database for %s starts here; pick one with `database:`, from '%s'",
                            component->name, list);
    if (!*list)
        return refuse(file->error, NBODY_ERROR_INPUT, "%s names no database; leave `database` out", file->origin);
    return refuse(file->error, NBODY_ERROR_INPUT, "%s has no database '%s' for %s; choose from '%s'", file->origin,
                  component->database, component->name, list);
}

GArray *lxcat_find_blocks(const LxcatFile *file, const Nbody__GasComponent *component) {
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(LxcatBlock));
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
    list_blocks(file, component->name, blocks, targets);
    if (blocks->len > 0)
        return keep_one_database(file, component, blocks) ? g_steal_pointer(&blocks) : nullptr;
    g_autofree char *advice =
        targets->len > 0 ? spelling_advice(component->name, targets)
                         : g_strdup("it has no line that says ELASTIC, EFFECTIVE or the like, as LXCat's files do");
    g_set_error(file->error, NBODY_ERROR, NBODY_ERROR_INPUT, "%s has no cross sections for '%s'; %s", file->origin,
                component->name, advice);
    return nullptr;
}
