# Plays an evaluator: `correctness` tries the change out, and `style` is hard to please.
set -eu
[ "$PAUSE" = 0 ] || sleep "$PAUSE"

correctness() {
    if [ -f commands/search.sh ]; then
        echo "Searching for 1.5 in a list that has only 125."
        export TODO_FILE=review.txt
        sh todo add Pay 125
        if sh todo search 1.5 | grep 125; then
            retake report verdict reject --finding \
                'commands/search.sh:2: TEXT is read as a pattern: "1.5" finds "125".'
            return
        fi
    fi
    retake report verdict approve --reason "It does what was asked."
}

style() {
    if [ "$RETAKE_TASK" = commands/search ] && [ "$RETAKE_ATTEMPT" = 1 ]; then
        retake report verdict reject --finding 'commands/search.sh:1: I would call it "find".'
    else
        retake report verdict approve --reason "It reads like the rest."
    fi
}

"$1"
