# todo list: show every item, with its number
grep -n '' "$TODO_FILE" || true
