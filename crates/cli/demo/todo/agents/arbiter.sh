# Plays the arbiter: it upholds a bug, and dismisses a matter of taste.
set -eu
[ "$PAUSE" = 0 ] || sleep "$PAUSE"

# The number of the finding, in this round's part of the prompt, that has this text.
finding() {
    sed -n '/^#* *Their findings/,$p' "$RETAKE_PROMPT_FILE" |
        awk -v text="$1" '/^[0-9]+\./ { number = $1 + 0 } index($0, text) { print number; exit }'
}

bug=$(finding 'read as a pattern')
taste=$(finding 'I would call it')

set --
[ -z "$taste" ] || set -- --dismiss "$taste:The task chose the name."
if [ -n "$bug" ]; then
    retake report verdict reject --uphold "$bug" "$@" --reason "the bug is real; the name stays"
else
    retake report verdict approve "$@" --reason "Nothing stands in the way."
fi
