# shellcheck shell=bash
# The checks behind ./dev lint. Paths are relative to the root of the repository.

project_files() {
  git ls-files --cached --others --exclude-standard --deduplicate | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

# clang-tidy 22 does not walk system headers, which makes it four times as fast as 19.
# Holds each file's report back until it is whole, so that parallel reports do not mix.
tidy_one() {
  local report rules=.clang-tidy
  [[ ${1#build/lint/} != tests/* ]] || rules=tests/.clang-tidy
  report=$(clang-tidy-22 --quiet --config-file $rules -p build/lint "$1" 2>&1) && return
  grep -v -E '^[0-9]+ warnings? generated' <<<"$report"
  return 1
}
export -f tidy_one

# What the compiler is given for a source: the file that gathers its folder, or else the source itself.
unit_of() {
  grep --recursive --files-with-matches --fixed-strings --include 'unity_*.cxx' "\"$PWD/$1\"" build/lint || echo "$1"
}

tidy() {
  local file
  for file in "${@:2}"; do unit_of "$file"; done | sort -u | xargs -d '\n' -n 1 -P "$1" bash -c 'tidy_one "$@"' tidy
}

# Every script but the tests themselves.
check_types() {
  local file typed=()
  for file in "$@"; do
    [[ $file == */test_*.py ]] || typed+=("$file")
  done
  ((${#typed[@]} == 0)) ||
    MYPYPATH=bench:tests/support mypy --strict --no-error-summary --cache-dir build/lint/mypy "${typed[@]}"
}

# lint JOBS FILE... runs every check, and then names those that failed.
lint() {
  local jobs=$1 file sources=() headers=() shell=() python=() failed=()
  for file in "${@:2}"; do
    case $file in
      *.cpp) sources+=("$file") ;;
      *.hpp) headers+=("$file") ;;
      *.sh | dev | .ci/run) shell+=("$file") ;;
      *.py) python+=("$file") ;;
    esac
  done
  ((${#sources[@]} + ${#headers[@]} + ${#shell[@]} + ${#python[@]})) || fail "no C++, shell or Python file to check"

  if ((${#shell[@]})); then
    shellcheck --external-sources "${shell[@]}" || failed+=(shellcheck)
  fi
  if ((${#python[@]})); then
    flake8 "${python[@]}" || failed+=(flake8)
    check_types "${python[@]}" || failed+=(mypy)
  fi
  if ((${#sources[@]} + ${#headers[@]})); then
    clang-format-19 --dry-run --Werror "${sources[@]}" "${headers[@]}" || failed+=(clang-format)
    # A header is checked through the sources that include it, and by itself only if no source was named.
    ((${#sources[@]})) || sources=("${headers[@]}")
    tidy "$jobs" "${sources[@]}" || failed+=(clang-tidy)
  fi

  ((${#failed[@]} == 0)) || fail "lint failed: ${failed[*]}"
  echo "dev: lint passed"
}
