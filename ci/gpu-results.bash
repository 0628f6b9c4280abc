# shellcheck shell=bash disable=SC2154
# Part of ci/gpu, whose variables it uses: keeps its folder and archive up to date, since it may be killed at any time.
# Until the end, every file says that it is unfinished.

steps=() failed=() stopped='' tests_ended=0 saved_at=0
readonly test_ended='^ *[0-9]+/[0-9]+ Test +#[0-9]+: '

# usage: record_step NAME RESULT SECONDS
record_step() {
  steps+=("$(printf '%-10s %-7s %4d s' "$@")")
  echo "${steps[-1]}"
  [[ $2 == ok ]] || failed+=("$1")
  save_results
}

# Prints "RESULT SECONDS NAME" for each test: first those that have ended, and then the rest as "unfinished".
test_results() {
  [[ -s $out/logs/planned.log ]] || return 0
  awk -v ended="$test_ended" '
    FNR == NR { if (/^ *Test +#[0-9]+: /) planned[++count] = $3; next }
    $0 ~ ended && / sec$/ {
      seen[$4] = 1
      print (/ Passed +[0-9.]+ sec$/ ? "passed" : /\*Skipped/ ? "skipped" : /\*Timeout/ ? "timeout" : "failed"), $(NF - 1), $4
    }
    END { for (i = 1; i <= count; i++) if (!(planned[i] in seen)) print "unfinished", 0, planned[i] }
  ' "$out/logs/planned.log" "$out/logs/tests.log"
}

# ctest writes its own only after the last test. Reads test_results.
interim_junit() {
  awk '
    { tag = $1 == "passed" ? "" : $1 == "skipped" ? "skipped" : $1 == "unfinished" ? "error" : "failure"; count[tag]++ }
    { cases = cases "<testcase name=\"" $3 "\" time=\"" $2 "\">" (tag ? "<" tag " message=\"" $1 "\"/>" : "") "</testcase>\n" }
    END {
      printf "<testsuite name=\"gpu\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\">\n", NR, count["failure"],
        count["error"], count["skipped"]
      print cases "</testsuite>"
    }'
}

# Merges into FOLDER the runs of the tests whose names end in /KIND, and exits as `merge` does. Those that left no run
# are put in as unfinished.
# usage: merge_replays KIND FOLDER
merge_replays() {
  local name runs=() missing=() code=0 scratch=$out/.saving
  for name in $(test_results | awk -v kind="$1" '$3 ~ "^[^/]+/[^/]+/" kind "(@virtual)?$" { sub(/@virtual$/, "", $3); print $3 }'); do
    if [[ -e $out/runs/$name/run.json ]]; then runs+=("$out/runs/$name/run.json"); else missing+=("\"${name%/*}\""); fi
  done
  ((${#runs[@]})) || return $((${#missing[@]} > 0))
  mkdir -p "$scratch" "$2"
  if ((${#missing[@]})); then
    printf '{%s "complete": false, "unfinished": [%s], "cells": []}\n' \
      "$(grep -E '^  "(format_version|version|commit)":' "${runs[0]}")" "$(IFS=, && echo "${missing[*]}")" >"$scratch/rest.json"
    runs+=("$scratch/rest.json")
  fi
  "$program" merge "${runs[@]}" --out "$scratch" --label "${2##*/}" --junit "$scratch/junit.xml" |
    sed '/^Saved /d' || code=$?
  if [[ -e $scratch/run.json ]]; then mv "$scratch"/{run.json,junit.xml,report.html} "$2"; fi
  rm -rf "$scratch"
  return "$code"
}

# Sets unmerged to the steps whose merged run is no pass.
save_tests() {
  unmerged=()
  [[ -s $out/logs/planned.log ]] || return 0
  if [[ -e $out/logs/ctest.xml && -z $stopped ]] && tail -n 1 "$out/logs/ctest.xml" | grep -q '</testsuite>'; then
    cp "$out/logs/ctest.xml" "$out/.next"
  else
    test_results | interim_junit >"$out/.next"
  fi
  mv "$out/.next" "$out/ctest.xml"
  merge_replays cuda "$out" >"$out/logs/replays.log" 2>&1 || unmerged+=(replays)
  merge_replays sanitizer "$out/sanitizer" >"$out/logs/sanitizer.log" 2>&1 || unmerged+=(sanitizer)
}

findings() {
  [[ -s $out/logs/planned.log ]] || return 0
  [[ -z $virtual ]] || echo "No GPU was used. Left out: the tests of compute-sanitizer, of CUDA graphs and against mmcv."
  sed -n '/^The model.s peak/,/ passed, /p' "$out/logs/replays.log"
  test_results | awk -v shard="$shard" '
    $1 != "passed" { print $1, $3 }
    { count[$1]++ }
    END {
      printf "shard %s has %d tests: %d passed, %d failed, %d skipped, %d unfinished\n", shard, NR, count["passed"],
        count["failed"] + count["timeout"], count["skipped"], count["unfinished"]
    }'
}

# usage: save_summary LAST_LINE
save_summary() {
  { ((${#steps[@]} == 0)) || printf '%s\n' "${steps[@]}"; findings; echo "$1"; } >"$out/.next"
  mv "$out/.next" "$out/summary.txt"
  [[ -n $archive ]] || return 0
  # Each scenario's own dashboard is megabytes, and `recrash report` can make it again. To tar, 1 is a file that changed.
  tar --directory "${out%/*}/" --exclude '*/runs/*/report.html' --anchored --no-wildcards \
    --exclude="${archive#"${out%/*}/"}"{,.next} --warning no-file-changed --warning no-file-removed \
    --create --gzip --force-local --file "$archive.next" -- "${out##*/}" || (($? == 1)) || return
  mv "$archive.next" "$archive"
}

save_results() {
  save_tests || true
  save_summary "UNFINISHED, after $SECONDS s${virtual:+ on the virtual GPU}" || true
  saved_at=$SECONDS
}

# When a test has ended, and every 15 s besides, so that the log of one that hangs is kept too.
save_if_due() {
  local count
  count=$(grep -csE "$test_ended" "$out/logs/tests.log") || count=0
  ((count > tests_ended || SECONDS >= saved_at + 15)) || return 0
  tests_ended=$count
  save_results
}

# Runs however the script ends, short of SIGKILL.
conclude() {
  local code=$? verdict=passed
  set +e
  trap '' HUP INT TERM
  save_tests
  rm -f "$out/logs/ctest.xml"
  failed+=("${unmerged[@]}")
  if ((code || ${#failed[@]})); then
    verdict="FAILED${failed[*]:+: ${failed[*]}}${stopped:+, stopped by $stopped}" code=$((code ? code : 1))
  fi
  verdict+=", in $SECONDS s${virtual:+ on the virtual GPU}"
  save_summary "$verdict" || { say "could not save the summary or the archive" && code=2; }
  findings
  echo "$verdict"
  say "the results and logs are in $out${archive:+ and $archive}"
  exit "$code"
}
