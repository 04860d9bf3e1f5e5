// The C library has no shortest round trip, and its printf and strtod are several times slower than these.
#include "client/input/number.h"

#include <charconv>

char *number_format(char *text, double value) {
    return std::to_chars(text, text + NUMBER_MAX_TEXT, value).ptr;
}

char *number_format_integer(char *text, long long value) {
    return std::to_chars(text, text + NUMBER_MAX_TEXT, value).ptr;
}

const char *number_parse(const char *text, const char *end, double *value) {
    const bool has_plus = end - text > 1 && text[0] == '+' && text[1] != '-';
    const auto result = std::from_chars(text + has_plus, end, *value);
    return result.ec == std::errc() ? result.ptr : text;
}
