# shellcheck shell=bash
# Completion of tfckpt for bash. The command itself knows the candidates.

_tfckpt() {
  local line=${COMP_LINE:0:COMP_POINT} word description
  local -a options=()
  COMPREPLY=()
  while IFS=$'\t' read -r word description; do
    if [[ -z $description ]]; then options=(-o filenames); fi
    if [[ $word == */ ]]; then options+=(-o nospace); fi
    # Bash adds the slash itself to a directory that it can see.
    if [[ $word == ?*/ && -d $word ]]; then word=${word%/}; fi
    COMPREPLY+=("$word")
  done < <("${1/#\~/$HOME}" --complete "$line" "$2" 2>/dev/null)
  if ((${#options[@]} > 0)); then compopt "${options[@]}" 2>/dev/null; fi
  return 0
}

complete -F _tfckpt tfckpt
