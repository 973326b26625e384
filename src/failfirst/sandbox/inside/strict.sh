# The functions that sandbox/strict.py inserts into a command. They also run on macOS's bash 3.2.

exec 87>&2 # a command's own redirections must not hide what these functions report

command_not_found_handle() {
    echo "failfirst: $1: command not found" >&87
    return 127
}

# Ends the command with code $1, and reports that this is not the code of its last step.
_ff_stop() {
    printf '\nfailfirst: stopped: %s ended with exit code %s\n' "$2" "$1" >&87
    exit "$1"
}

# Stops if the statement before failed. $1 is another code that is no failure.
_ff_line() {
    local code=$?
    [ "$code" = 0 ] || [ "$code" = "${1:-0}" ] || _ff_stop "$code" "a step"
}

# Reads what a reader such as `head` left, so that the writer's exit code does not depend on timing.
# If the writer goes on for long, this returns 141, the code of a broken pipe, which excuses it.
_ff_drain() {
    local code=$? rest
    exec 86<&0
    read -r -t 10 rest < <(exec head -c 16777216 <&86 85>&1 >/dev/null) || kill "$!" 2>/dev/null || :
    if [ "$code" = 0 ] && { read -r -t 1 -n 1 rest || [ $? -gt 128 ]; }; then return 141; fi
    return "$code"
}

# Returns the exit code of a pipe. $1 is plain, negated or fallback (a `||` follows). $2 has a letter for each
# part: g for a grep, q for a grep that may lack its file, w for a grep whose lines are counted, c for any
# other command. The rest are the parts' exit codes.
_ff_pipe() {
    local mode=$1 kinds=$2 kind=c failed=0 unmatched=0 last=0 code
    shift 2
    while [ $# -gt 0 ]; do
        code=$1 kind=${kinds:0:1} kinds=${kinds:1}
        shift
        case $code,$kind,$# in
            141,*) failed=0 unmatched=0 ;;
            *,0) last=$code ;;
            0,* | 1,w,*) ;;
            1,[gq],* | 2,q,*) unmatched=1 ;;
            *) failed=$code ;;
        esac
    done
    if [ "$failed" != 0 ]; then
        if [ "$mode" = fallback ] || [ "$mode,$last" = plain,0 ]; then return "$failed"; fi
        _ff_stop "$failed" "an earlier part of a pipe"
    fi
    [ "$last" != 0 ] || last=$unmatched
    [ "$mode" = negated ] || return "$last"
    case $last,$kind in
        0,*) return 1 ;;
        126,* | 127,* | 2,g) _ff_stop "$last" "a negated command could not do its work, and" ;;
    esac
}
