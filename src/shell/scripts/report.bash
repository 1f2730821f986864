# Prints the state, in the format of report.rs, and keeps $?. It starts no process.
# What xtrace prints of it falls outside the report's marks.
__taskwarden() {
  builtin local __taskwarden_status=$? __taskwarden_flags=${-//[!aeux]/} __taskwarden_i
  builtin set +eux
  if [[ -z $__taskwarden_done ]]; then
    builtin printf '\0taskwarden\0'
    [[ $1 == before ]] || builtin trap - DEBUG RETURN
    builtin printf 'cwd\0\0'
    builtin pwd
    builtin printf '\0umask\0\0'
    builtin umask
    builtin printf '\0stack\0\0'
    for ((__taskwarden_i = ${#DIRSTACK[@]} - 1; __taskwarden_i > 0; __taskwarden_i--)); do
      builtin printf 'builtin pushd -n -- %q\n' "${DIRSTACK[__taskwarden_i]}"
    done
    builtin printf '\0options\0\0'
    builtin set +o
    builtin shopt -p
    builtin set +a
    # It holds the command, which may be large.
    builtin local BASH_EXECUTION_STRING=
    builtin printf '\0aliases\0\0'
    builtin alias -p
    builtin printf '\0declarations\0\0'
    if ((BASH_VERSINFO < 4)); then
      # Without names, this version would print no attributes.
      for __taskwarden_i in {a..z} {A..Z} _; do
        builtin eval "builtin set -- \"\$@\" \"\${!$__taskwarden_i@}\""
      done
      builtin declare -p -- "${@:2}"
    else
      builtin declare -p
    fi
    if [[ $1 == all ]]; then
      builtin printf '\0function-names\0\0'
      builtin declare -F
      builtin printf '\0function-texts\0\0'
      builtin declare -f
      builtin printf '\0caller\0%s\0' "${FUNCNAME[@]}"
    fi
    builtin printf '\0end\0'
    [[ $1 == before ]] || __taskwarden_done=1
  fi 2>&-
  [[ -z $__taskwarden_flags ]] || builtin set "-$__taskwarden_flags"
  builtin return "$__taskwarden_status"
}
builtin readonly -f __taskwarden
