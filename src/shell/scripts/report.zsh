# Prints the state, in the format of report.rs. It starts no process.
# What xtrace prints of it falls outside the report's marks.
__taskwarden() {
  (( ZSH_SUBSHELL == 0 && ! ${+__taskwarden_done} )) || builtin return 0
  builtin setopt localoptions noxtrace noerrexit noerrreturn
  {
    builtin printf '\0taskwarden\0options\0\0'
    builtin set +o
    builtin emulate -LR zsh -o extendedglob
    builtin local __taskwarden_name __taskwarden_type
    builtin printf '\0cwd\0\0'
    builtin pwd
    builtin printf '\0umask\0\0'
    builtin umask
    builtin printf '\0stack\0\0%s\0' "${dirstack:+dirstack=(${(j: :)${(@q)dirstack}})}"
    (( ! $#aliases )) || builtin printf 'alias\0%s\0%s\0' "${(@kv)aliases}"
    (( ! $#galiases )) || builtin printf 'global-alias\0%s\0%s\0' "${(@kv)galiases}"
    (( ! $#saliases )) || builtin printf 'suffix-alias\0%s\0%s\0' "${(@kv)saliases}"
    for __taskwarden_name in ${(k)parameters[(R)*-local*]}; do
      builtin printf 'local\0%s\0\0' $__taskwarden_name
    done
    for __taskwarden_name in ${(k)parameters[(R)(scalar|integer|float)*-export*]}; do
      builtin printf 'export\0%s\0%s\0' $__taskwarden_name "${(pj::)${(P0)__taskwarden_name}}"
    done
    # Each variable of which being exported does not say all. A module's own are left out.
    for __taskwarden_name in \
      ${${(k)parameters[(R)^(undefined|scalar-export|*-local*|*-hide-*special*)]}:#([^[:alpha:]_]*|_|ZSH_EXECUTION_STRING)}; do
      __taskwarden_type=$parameters[$__taskwarden_name]
      builtin printf 'parameter\0%s\0%s\n' $__taskwarden_name $__taskwarden_type
      case $__taskwarden_type in
      (array*-(tied|special)* | scalar(-tied|)-export(-unique|)-special) ;;
      ((array|association)(-(readonly|export|unique|hide|hideval))#)
        (( ! ${(P)#__taskwarden_name} )) || builtin printf '%s\n' "${(@Pkvq)__taskwarden_name}"
        ;;
      (*)
        # `typeset -p` leaves out a float's precision, and a value that is hidden.
        [[ $__taskwarden_type != float* ]] || () {
          [[ $1 == *e* ]] && builtin set -- E ${#${1%%e*}//[^0-9]} || builtin set -- F ${#${1#*.}}
          builtin printf 'builtin typeset -g -%s %s %s\n' $1 $2 $__taskwarden_name
        } ${(P)__taskwarden_name}
        [[ $__taskwarden_type != *-hideval* ]] || builtin typeset -g +H -- $__taskwarden_name
        builtin typeset -p -- $__taskwarden_name
        [[ $__taskwarden_type != *-hideval* ]] || builtin typeset -g -H -- $__taskwarden_name
        ;;
      esac
      builtin printf '\0'
    done
    if [[ $1 == all ]]; then
      builtin printf 'function\0%s\0%s\0' "${(@kv)functions}"
    fi
    builtin printf 'end\0'
  } 2>&-
  [[ $1 == before ]] || builtin typeset -g __taskwarden_done
  builtin return 0
}
