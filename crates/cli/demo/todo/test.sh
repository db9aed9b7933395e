#!/bin/sh
# Runs each file in tests/ on an empty list.
cd "$(dirname "$0")" || exit
export TODO_FILE="${TMPDIR:-/tmp}/todo-test.$$"
trap 'rm -f "$TODO_FILE"' EXIT
status=0

todo() { sh ./todo "$@"; }

# expect OUTPUT COMMAND...: the command prints OUTPUT, with its lines joined by spaces.
expect() {
    expected=$1
    shift
    actual=$("$@" | paste -s -d ' ' -)
    [ "$actual" = "$expected" ] && return
    printf 'FAIL %s: %s\n  expected: %s\n  actual:   %s\n' "$test" "$*" "$expected" "$actual"
    exit 1
}

for test in tests/*.sh; do
    rm -f "$TODO_FILE"
    # shellcheck source=/dev/null
    (. "./$test") && echo "ok   $test" || status=1
done
exit $status
