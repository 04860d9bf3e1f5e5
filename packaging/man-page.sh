#!/bin/bash
# Turns a page of docs/ into a man page: man-page.sh PAGE NAME SECTION SUMMARY OUTPUT
# The second sed has the last column of each table fill the line.
set -euo pipefail
{
    printf '# NAME\n\n%s - %s\n\n# DESCRIPTION\n' "$2" "$4"
    sed -E -e 1d -e 's/^#(#+ )/\1/' -e 's/\[([^]]+)\]\([a-z-]+\.md[^)]*\)/\1/g' "$1"
    printf '\n# SEE ALSO\n\nnbody(1), nbody-job(5), nbody-results(5), nbodyd(8)\n'
} | lowdown -s -Tman --out-no-smarty -M "title=$2" -M "section=$3" -M source=nbodyd |
    sed -E '/^tab\(\|\)/{s/ expand| allbox//g; n; N; s/( *\.?)(\n|$)/x\1\2/g}' | gzip -9n >"$5"
