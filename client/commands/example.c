// example: the jobs in examples/, which the build puts into the program.
#include "client/commands/commands.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "proto/spelling.h"

#include <string.h>

static const struct {
    const char *name, *text;
} examples[] = {
#include "example_rows.inc"
};

// An example's first line is a comment that describes it.
static char *describe(const char *text) {
    text += strspn(text, "# ");
    return g_strndup(text, strcspn(text, "\n"));
}

static void list_examples(const Options *options) {
    g_autoptr(json_t) list = json_array();
    Table *table = options->json ? nullptr : table_create("\t");
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *description = describe(examples[i].text);
        json_array_append_new(list, json_pack("{ssss}", "name", examples[i].name, "description", description));
        if (table) {
            table_add(table, "%s", examples[i].name);
            table_add(table, "%s", description);
        }
    }
    if (table)
        table_print(table);
    else
        json_print(g_steal_pointer(&list));
}

bool command_example(const Options *options, char **arguments, GError **error) {
    if (!*arguments) {
        list_examples(options);
        return true;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_ptr_array_add(names, (char *)examples[i].name);
        if (!g_str_equal(*arguments, examples[i].name))
            continue;
        if (options->json)
            json_print(json_pack("{ssss}", "name", examples[i].name, "text", examples[i].text));
        else
            fputs(examples[i].text, stdout);
        return true;
    }
    g_autofree char *advice = spelling_advice(*arguments, names);
    return refuse(error, NBODY_ERROR_INPUT, "there is no example '%s'; %s", *arguments, advice);
}
