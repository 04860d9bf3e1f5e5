# Completion for nbody, which asks the program for its commands and options.

_nbody_help() { # SED-EXPRESSION [COMMAND]
    "${COMP_WORDS[0]}" "${@:2}" --help 2>/dev/null | sed -nE "$1"
}

_nbody() {
    local word=$2 before=$3 command=${COMP_WORDS[1]} choices
    if [ "$COMP_CWORD" = 1 ]; then
        choices=$(_nbody_help 's/^  ([a-z]+) .*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$(_nbody_help 's/^ +(-., )?(--[a-z-]+) .*/\2/p' "$command")
    elif [[ $before =~ ^--[a-z-]+$ ]]; then
        choices=$(_nbody_help "s/^ +$before ([a-z]+\|[a-z|]+) .*/\1/p" "$command" | tr '|' ' ')
    elif [ "$command" = example ]; then
        choices=$("$1" example | cut -d ' ' -f 1)
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -F _nbody nbody
