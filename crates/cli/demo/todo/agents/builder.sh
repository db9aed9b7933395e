# Plays a coding agent. Its first attempt at each command has a bug, which its second mends.
set -eu

step() {
    echo "$1"
    [ "$PAUSE" = 0 ] || sleep "$PAUSE"
}

# Makes the given lines the changelog's entries for 0.2.
write_changelog() {
    printf '# Changelog\n\n## 0.2\n\n%s\n\n## 0.1\n\n- Add `todo add` and `todo list`.\n' "$1" \
        >CHANGELOG.md
}

# Both commands add a line at the same place, so whichever lands second meets a conflict.
resolve_conflict() {
    step "CHANGELOG.md has a conflict. Both entries belong there, so I am keeping both."
    write_changelog "$(sed -n '/^<<<<<<</,/^>>>>>>>/p' CHANGELOG.md | grep '^- ' | sort)"
    retake report summary "Add todo ${RETAKE_TASK##*/}, and keep both changelog entries"
}

add_done() {
    if [ "$RETAKE_ATTEMPT" = 1 ]; then
        step "Writing commands/done.sh and its test."
        item='$(($1 + 1))'
    else
        step "The test ticked off the wrong item: sed counts lines from 1, as the list does."
        item='$1'
    fi
    cat >commands/done.sh <<END
# todo done N: tick off item N
items=\$(sed "$item s/^\[ \]/[x]/" "\$TODO_FILE")
printf '%s\n' "\$items" >"\$TODO_FILE"
END
    cat >tests/done.sh <<'END'
todo add Buy milk
todo add Call Sam
todo done 1
expect '1:[x] Buy milk 2:[ ] Call Sam' todo list
END
    write_changelog '- Add `todo done`.'
    retake report summary "Add todo done, which ticks off an item"
}

add_search() {
    cat >tests/search.sh <<'END'
todo add Buy milk
todo add Call Sam
expect '2:[ ] Call Sam' todo search Sam
END
    if [ "$RETAKE_ATTEMPT" = 1 ]; then
        step "Writing commands/search.sh and its test."
        options='-n'
    else
        step "The reviewer is right: TEXT is not a pattern. Using grep -F, and adding a test."
        options='-n -F'
        printf '%s\n' 'todo add Ship 1.5' 'todo add Pay 125' \
            "expect '3:[ ] Ship 1.5' todo search 1.5" >>tests/search.sh
    fi
    cat >commands/search.sh <<END
# todo search TEXT: show the items that contain TEXT
grep $options -e "\$*" "\$TODO_FILE" || true
END
    write_changelog '- Add `todo search`.'
    retake report summary "Add todo search, which finds items by their text"
}

# This task needs the other two, so their commands are in its checkout.
write_docs() {
    step "Listing what is in commands/."
    introduction=$(sed '/^## Commands/q' README.md)
    printf '%s\n\n' "$introduction" >README.md
    sed -n 's/^# \(todo [^:]*\): /- `\1`: /p' commands/*.sh >>README.md
    retake report summary "List every command in the README"
}

step "Reading the project."
if grep -q '^<<<<<<<' CHANGELOG.md; then
    resolve_conflict
else
    case $RETAKE_TASK in
    commands/done) add_done ;;
    commands/search) add_search ;;
    docs) write_docs ;;
    *) echo "This script knows only the demo's own tasks. A real agent would take it from here." ;;
    esac
fi
