# shellcheck shell=bash
# Sourced by ci/lab: builds the programs that a test names in its "# needs:" line.

# A release that knew only the plain NIC. That it fails shows that the drivers' quirks bite.
control_commit=0c34224

# quietly LOG COMMAND...
quietly() {
  "${@:2}" >>"$1" 2>&1 || {
    cat "$1"
    return 1
  }
}

# build_example DESTINATION: zcrx/example, as a user builds it: against the installed package.
build_example() {
  local folder=$PWD/$1/example
  say "Building the C++ example"
  mkdir -p "$folder" && cp -r zcrx/example "$folder/source" &&
    quietly "$folder/log" cmake --install build --component library --prefix "$folder/prefix" &&
    quietly "$folder/log" cmake -S "$folder/source" -B "$folder/build" -G Ninja \
      -DCMAKE_PREFIX_PATH="$folder/prefix" &&
    quietly "$folder/log" cmake --build "$folder/build" &&
    mv "$folder/build/store" "$1" && rm -r "$folder"
}

# build_control DESTINATION: leaves nothing in a clone that lacks the commit, and the test skips.
build_control() {
  local folder=$CACHE/lab/control-$control_commit
  if [[ ! -x $folder/ferrings ]]; then
    git cat-file -e "$control_commit^{commit}" 2>/dev/null || return 0
    say "Building the command of $control_commit, as a control"
    rm -rf "$folder" && mkdir -p "$folder/source" &&
      git archive "$control_commit" | tar -x -C "$folder/source" &&
      quietly "$folder/log" cmake -S "$folder/source" -B "$folder/build" -G Ninja \
        -DFERRINGS_TESTS=OFF -DFERRINGS_ADDON=OFF &&
      quietly "$folder/log" cmake --build "$folder/build" --parallel "$(nproc)" --target ferrings_cli &&
      strip -o "$folder/ferrings" "$folder/build/ferrings" && rm -r "$folder"/{source,build} || return
  fi
  cp "$folder/ferrings" "$1/control"
}
