# Marks the exit codes of each pipeline, of which only the last shows in $?. bash 3 runs no such trap.
__taskwarden_pipeline() {
  builtin local IFS=' '
  (($# < 3)) || builtin printf '\0taskwarden-pipeline\0%s\0' "${*:1:$#-1}"
}
# The last argument keeps $_.
builtin trap '{ __taskwarden_pipeline "${PIPESTATUS[@]}" "$_"; } >&57 2>&1' CHLD
