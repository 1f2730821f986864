builtin set +eux
# A terminal that starts no login shell reads ~/.bashrc, but a login shell leaves that to its files.
__taskwarden_login=
for __taskwarden_file in ~/.bash_profile ~/.bash_login ~/.profile; do
  [[ -r $__taskwarden_file ]] || builtin continue
  __taskwarden_login+=$(<"$__taskwarden_file")
  [[ $__taskwarden_login == */.profile* ]] || builtin break
done
if [[ $__taskwarden_login != *.bashrc* && -r ~/.bashrc ]]; then builtin source ~/.bashrc; fi

builtin set +eux
builtin trap - DEBUG ERR
# These serve only a prompt.
builtin unset -v PS0 PS1 PS2 TMOUT COLUMNS LINES
builtin unset -f command_not_found_handle
