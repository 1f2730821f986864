# Calls a function of the profile, and writes what it has changed to descriptor 6, as bash reads it.
builtin typeset -A __taskwarden_was
for name in ${(k)parameters[(R)*export*]}; __taskwarden_was[$name]=${(P)name}
builtin unset name
"$@" 5<&- 6>&-
() {
  builtin emulate -L zsh
  builtin local name
  [[ $PWD == $__taskwarden_was[PWD] ]] || builtin print -r -- "builtin cd -- ${(qq)PWD}"
  for name in ${(k)parameters[(R)*export*]}; do
    [[ $name == (_|SHLVL|PWD|OLDPWD) ]] || { (( ${+__taskwarden_was[$name]} )) && [[ $__taskwarden_was[$name] == "${(P)name}" ]] } ||
      builtin print -r -- "builtin export $name=${(qq)${(P)name}}"
  done
  for name in ${(k)__taskwarden_was}; [[ $parameters[$name] == *export* ]] || builtin print -r -- "builtin unset -v $name"
  builtin return $1
} $? >&6
