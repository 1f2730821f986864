# What bash runs before it shows a prompt.
for __taskwarden_hook in "${PROMPT_COMMAND[@]}"; do builtin eval -- "$__taskwarden_hook"; done
