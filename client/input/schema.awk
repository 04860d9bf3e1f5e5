# Turns the [unit] and {mark} comments of .proto files into the rows of the table in schema.c.
function marked(comment, mark) {
    return index(comment, "{" mark "}") ? "true" : "false"
}
$1 == "message" { messages[depth + 1] = $2 }
($1 == "optional" || $1 == "repeated" || $1 == "required") && index($0, "//") {
    comment = substr($0, index($0, "//") + 2)
    unit = match(comment, /^ *\[[^]]+\]/) ? substr(comment, RSTART, RLENGTH) : "NULL"
    gsub(/ *\[|\]/, "\"", unit)
    printf "{\"%s\", \"%s\", {%s, %s, %s, %s, %s}},\n", messages[depth], $3, unit, marked(comment, "map"),
        marked(comment, "short"), marked(comment, "sparse"), marked(comment, "internal") > output
}
{
    sub(/\/\/.*/, "")
    depth += gsub(/[{]/, "") - gsub(/[}]/, "")
}
