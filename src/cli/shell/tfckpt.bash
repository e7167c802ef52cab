# shellcheck shell=bash
# Completion of tfckpt for bash. The command itself knows the candidates, and quotes them.

_tfckpt() {
  local line=${COMP_LINE:0:COMP_POINT} word folder
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ $word == */ ]]; then compopt -o nospace 2>/dev/null; fi
    # 63 is "?": the candidates are only listed, so their folder can go.
    if [[ ${COMP_TYPE-} == 63 && $word == */?* ]]; then
      folder=${word%/?*}
      word=${word:${#folder}+1}
    fi
    COMPREPLY+=("$word")
  done < <("${1/#\~/$HOME}" --complete "$line" bash "$2" 2>/dev/null)
  return 0
}

complete -F _tfckpt tfckpt
