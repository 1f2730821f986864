# What zsh runs before it shows a prompt.
for __taskwarden_hook in precmd "${precmd_functions[@]}"; do
  (( ! ${+functions[$__taskwarden_hook]} )) || "$__taskwarden_hook"
done
