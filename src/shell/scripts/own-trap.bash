# For a command that may set its own EXIT trap: puts the report in front of that trap. A function
# named `trap` could do the same, but would change what RETURN and ERR traps apply to.
__taskwarden_watch() {
  if [[ $BASH_SUBSHELL == 0 && (${__taskwarden_last-} == *trap* || $BASH_COMMAND == exit*) ]]; then
    builtin eval "\\builtin set -- $(\builtin trap -p EXIT)"
    [[ ${3-} == *__taskwarden* ]] ||
      builtin trap -- '{ __taskwarden all && \builtin :; } >&57 2>&1'$'\n'"${3-}" EXIT
  fi
  # An array, because `set -a` exports none.
  __taskwarden_last[0]=$BASH_COMMAND
}
# In version 3, any DEBUG trap overwrites PIPESTATUS. The argument keeps $_.
if ((BASH_VERSINFO > 3)) || [[ $BASH_EXECUTION_STRING != *PIPESTATUS* ]]; then
  builtin trap '{ __taskwarden_watch "$_"; } >&57 2>&1' DEBUG
fi
