// Doubles to and from text, exactly and in any locale.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

constexpr int NUMBER_MAX_TEXT = 32;

// Writes the shortest text that reads back as `value`, with no terminator, and gives its end.
char *number_format(char *text, double value);
char *number_format_integer(char *text, long long value);

// Reads the decimal number that the text starts with, and gives its end: `text` if there is none or it is out of range.
const char *number_parse(const char *text, const char *end, double *value);

#ifdef __cplusplus
}
#endif
