# For a command that may set its own EXIT trap: puts the report in front of that trap.
__taskwarden_trap() {
  trap "$@" || return
  [ "${1-}" != -- ] || shift
  __taskwarden_action=${1-}
  case $__taskwarden_action in - | 0 | EXIT) __taskwarden_action= ;; *) [ $# = 0 ] || shift ;; esac
  case " $* " in
  *" 0 "* | *" EXIT "* | *" exit "*)
    trap "{ __taskwarden_report after && \\:; } 2>&-
$__taskwarden_action" EXIT
    ;;
  esac
  unset -v __taskwarden_action
}
alias trap=__taskwarden_trap
