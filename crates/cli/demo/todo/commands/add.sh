# todo add TEXT: add an item
printf '[ ] %s\n' "$*" >>"$TODO_FILE"
