# Bash completion for qport. Commands, flags and their choices are read from the program's own --help.

_qport() {
  local program=$1 word=$2 previous=$3 candidates
  if ((COMP_CWORD == 1)); then
    candidates=$("$program" --help 2>/dev/null | sed -nE '/^Commands:/,/^$/ s/^  ([a-z]+) .*/\1/p')
    candidates+=" --help --version"
  else
    # Each option's line, up to its description. Choices are in lower case, and placeholders in capitals.
    local options
    options=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE 's/^  (-([^ ]| [^ ])*).*/\1/p')
    if [[ $word == -* ]]; then
      candidates=$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$options")
    elif [[ $previous == --* ]]; then
      candidates=$(grep -F -- "$previous " <<<"$options" | cut -d ' ' -f 2 | grep -E '^[a-z0-9_|-]+$' | tr '|' ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$word")
}

# Where nothing matches, the shell completes file names.
complete -o default -F _qport qport
