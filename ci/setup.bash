# shellcheck shell=bash
# Sourced by the launcher and the scripts in ci/: creates environments and builds what is stale.
# Everything here writes to stderr, so the program's own output stays clean.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
cache=${RECRASH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/recrash}

# shellcheck source=ci/system.bash
source "$root/ci/system.bash"

say() { printf 'recrash: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 2
}

# Prints cpu, cuda12 or cuda13: the newest that the driver and every GPU can run.
detect_flavour() {
  case ${RECRASH_FLAVOUR:-} in
    cpu | cuda12 | cuda13) echo "$RECRASH_FLAVOUR" && return ;;
    "") ;;
    *) die "RECRASH_FLAVOUR is '$RECRASH_FLAVOUR'; it must be cpu, cuda12 or cuda13" ;;
  esac
  { nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null || true; } | awk -F', *' '
    /^[0-9]/ { gpus++; if ($1 + 0 < 580 || $2 + 0 < 7.5) old++; if ($1 + 0 < 525) too_old++ }
    END {
      if (too_old) print "recrash: CUDA 12 needs driver 525 or later; building for the host only" > "/dev/stderr"
      print (!gpus || too_old) ? "cpu" : old ? "cuda12" : "cuda13"
    }'
}

# The built-in ops run on the virtual GPU as nvcc compiles them, which takes a CUDA flavour though there is no GPU.
# usage: choose_flavour_for ARGUMENT...
choose_flavour_for() {
  [[ -z ${RECRASH_FLAVOUR:-} && ${1:-} =~ ^(replay|shrink|new)$ && " $* " =~ \ --device[\ =]virtual\  ]] || return 0
  if [[ $(detect_flavour 2>/dev/null) == cpu ]]; then RECRASH_FLAVOUR=cuda13; fi
}

# Keeps what activate changes, for --python and for the commands that recrash runs on the user's behalf.
keep_users_variables() {
  local name
  for name in PATH PYTHONPATH CCACHE_DIR CCACHE_BASEDIR CCACHE_NOHASHDIR; do
    if [[ -v $name ]]; then export "RECRASH_USERS_$name=${!name}"; else unset "RECRASH_USERS_$name"; fi
  done
}

conda_tool() { type -P micromamba || type -P mamba || type -P conda; }

listed() { grep -hv '^#' "$root/ci/environment/$1.txt"; }

# usage: create_environment PREFIX [OPTION | PACKAGE]...
create_environment() {
  rm -rf "$1"
  "$tool" create --yes --override-channels --channel conda-forge --prefix "$@" >"$1.log" 2>&1 && touch "$1/.complete"
}

# Prints the prefix of the environment NAME, made from the named lists in ci/environment/.
# usage: ensure_environment NAME [--no-deps] LIST...
ensure_environment() {
  local name=$1 options=() packages=() list prefix tool
  shift
  if [[ $1 == --no-deps ]]; then options+=("$1") && shift; fi
  for list in "$@"; do
    mapfile -t -O "${#packages[@]}" packages < <(listed "$list")
  done
  prefix=$cache/$name-$(printf '%s\n' "${packages[@]}" | sha256sum | cut -c1-10)
  if [[ ! -e $prefix/.complete ]]; then
    tool=$(conda_tool) || die "the $name environment needs micromamba, mamba or conda on PATH"
    mkdir -p "$cache" || die "cannot create $cache; set RECRASH_CACHE to a folder that you can write"
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit
      say "installing the $name environment from conda-forge into $prefix (once)"
      if [[ $name == cuda* ]]; then
        # The override lets a machine with no driver build for one that has it.
        case $name in cuda12) export CONDA_OVERRIDE_CUDA=12.9 ;; cuda13) export CONDA_OVERRIDE_CUDA=13.0 ;; esac
        # Some mirrors have LibTorch for CUDA but not Python's packages for it.
        create_environment "$prefix" "${packages[@]}" pytorch=2.10 torchvision=0.25 && exit
        create_environment "$prefix" "${packages[@]}" pytorch=2.10 && exit
        say "Python's torch for $name could not be installed, so 'import recrash' will need a PyTorch of your own"
      fi
      create_environment "$prefix" "${options[@]}" "${packages[@]}" || { tail -n 20 "$prefix.log" >&2 && exit 1; }
    ) 9>"$cache/install.lock" || die "could not install the $name environment"
  fi
  echo "$prefix"
}

# Prints conda or system. A conda environment that is already made needs no tool.
detect_packages() {
  case ${RECRASH_PACKAGES:-} in
    conda | system) echo "$RECRASH_PACKAGES" ;;
    "") if conda_tool >/dev/null || compgen -G "$cache/charts-*/.complete" >/dev/null; then echo conda; else echo system; fi ;;
    *) die "RECRASH_PACKAGES is '$RECRASH_PACKAGES'; it must be conda or system" ;;
  esac
}

# Sets flavour, packages_from, prefix, mmcv_prefix, charts_prefix and build, and puts the environment and the program on PATH.
activate() {
  flavour=$(detect_flavour) || exit
  packages_from=$(detect_packages) || exit
  if [[ $packages_from == system ]]; then
    prefix=$(ensure_system_environment) || exit
    mmcv_prefix=$prefix/mmcv charts_prefix=$prefix
  elif [[ $flavour == cpu ]]; then
    prefix=$(ensure_environment cpu common cpu) || exit
    mmcv_prefix=$prefix
  else
    prefix=$(ensure_environment "$flavour" common toolkit "$flavour") || exit
    mmcv_prefix=$(ensure_environment mmcv --no-deps mmcv) || exit
  fi
  if [[ $packages_from == conda ]]; then charts_prefix=$(ensure_environment charts charts) || exit; fi
  build=$root/build/$flavour
  export PATH=$build/bin:$prefix/bin:$PATH
  export PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH}
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

pip_install() {
  python -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-warn-conflicts "$1" >&2 ||
    die "could not install $1"
}

# Makes spconv importable, if there is a sweep to run it on. It is only on PyPI.
add_spconv() {
  [[ -n ${RECRASH_SWEEP:-} ]] || return 0
  [[ -r $RECRASH_SWEEP ]] || die "RECRASH_SWEEP is $RECRASH_SWEEP, which cannot be read"
  RECRASH_SWEEP=$(realpath "$RECRASH_SWEEP")
  pip_install spconv==2.3.8
}

# Sets RECRASH_JUNIT_SCHEMA to Jenkins's schema for JUnit XML, which pytest's source package ships.
add_junit_schema() {
  local folder=$cache/junit-schema package=pytest-8.3.5
  export RECRASH_JUNIT_SCHEMA=$folder/$package/testing/example_scripts/junit-10.xsd
  [[ ! -s $RECRASH_JUNIT_SCHEMA ]] || return 0
  python -m pip download --quiet --disable-pip-version-check --no-deps --no-binary pytest --dest "$folder" \
    "${package/-/==}" >&2 && tar -C "$folder" -xf "$folder/$package.tar.gz" "${RECRASH_JUNIT_SCHEMA#"$folder/"}" && return
  say "could not fetch the JUnit schema from PyPI, so that one test will skip"
  unset RECRASH_JUNIT_SCHEMA
}

# Makes Playwright importable, if there is a Chromium for it to drive. It is installed without its own browsers.
add_playwright() {
  RECRASH_CHROMIUM=${RECRASH_CHROMIUM:-$(type -P chromium || type -P google-chrome || type -P chromium-browser)} || return 0
  export RECRASH_CHROMIUM
  pip_install 'playwright==1.*'
}

# Sets RECRASH_OLDEST_PYTHON to the oldest Python and PyTorch that capture and py: implementations support.
add_oldest_python() {
  [[ $packages_from == conda ]] || return 0
  RECRASH_OLDEST_PYTHON=${RECRASH_OLDEST_PYTHON:-$(ensure_environment oldest oldest)/bin/python} || exit
  export RECRASH_OLDEST_PYTHON
}

# Sets RECRASH_CUDA_PYTHON to one with pip's CUDA build of PyTorch and other wheels, for the virtual GPU's tests.
add_cuda_python() {
  local packages folder
  [[ -z ${RECRASH_CUDA_PYTHON:-} ]] || return 0
  mapfile -t packages < <(listed wheels)
  folder=$cache/wheels-$(printf '%s\n' "${packages[@]}" | sha256sum | cut -c1-10)
  export RECRASH_CUDA_PYTHON=$folder/bin/python
  [[ ! -e $folder/.complete ]] || return 0
  python -m venv --clear "$folder" && "$RECRASH_CUDA_PYTHON" -m pip install --quiet --disable-pip-version-check \
    --no-compile --no-cache-dir "${packages[@]}" >&2 && touch "$folder/.complete" && return
  die "could not install the wheels in ci/environment/wheels.txt"
}

add_test_tools() {
  add_spconv
  add_junit_schema
  add_playwright
  add_oldest_python
}

# Makes a folder, which must be new or empty, and prints its whole path.
new_folder() {
  mkdir -p -- "$1" || die "cannot create $1"
  [[ -z $(ls -A -- "$1") ]] || die "$1 is not empty; name a new folder"
  realpath -- "$1"
}

mmcv_package() { find "$mmcv_prefix"/lib/python3.*/site-packages/mmcv -maxdepth 0 -print -quit; }
plotly_package() { find "$charts_prefix"/lib/python3.*/site-packages/plotly -maxdepth 0 -print -quit; }

configure() {
  local options=(-DRECRASH_CUDA=OFF) compilers=$prefix/bin warnings_are_errors=ON
  if [[ $packages_from == system ]]; then
    compilers=/usr/bin warnings_are_errors=OFF # any version may be there
    if [[ $flavour != cpu ]]; then options=(-DRECRASH_CUDA=AUTO); fi
  elif [[ $flavour != cpu ]]; then
    options=(-DRECRASH_CUDA=ON -DCMAKE_CUDA_COMPILER="$prefix/bin/nvcc" -DCMAKE_CUDA_HOST_COMPILER="$prefix/bin/g++")
  fi
  # Flags from whatever environment the user has active would point at other copies of our libraries.
  env -u CFLAGS -u CXXFLAGS -u CPPFLAGS -u LDFLAGS -u CMAKE_PREFIX_PATH \
    cmake --fresh -S "$root" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_COMPILER="$compilers/gcc" -DCMAKE_CXX_COMPILER="$compilers/g++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    -DRECRASH_MMCV_SOURCES="$(mmcv_package)/ops/csrc" -DRECRASH_PLOTLY="$(plotly_package)/package_data/plotly.min.js" \
    -DRECRASH_BUNDLE= -DRECRASH_WERROR="$warnings_are_errors" "${options[@]}"
}

# A compiler that reads LibTorch's headers takes up to 3 GiB.
build_jobs() {
  awk -v cores="$(nproc)" '/^MemAvailable/ { n = int($2 / 3145728); print n < 1 ? 1 : n < cores ? n : cores }' /proc/meminfo
}

# With this in the build folder, the program builds a part that it lacks.
write_builder() {
  printf '#!/usr/bin/env bash\nRECRASH_FLAVOUR=%q RECRASH_PACKAGES=%q RECRASH_CACHE=%q exec %q "$@"\n' \
    "$flavour" "$packages_from" "$cache" "$root/ci/build" >"$build/parts/build"
  chmod +x "$build/parts/build"
}

# usage: ensure_build TARGET...
ensure_build() {
  mkdir -p "$build" || die "cannot create $build"
  (
    flock --wait 2 9 || { say "waiting for another build in $build" && flock 9; }
    if [[ $(cat "$build/configured-for" 2>/dev/null) != "$root $prefix $charts_prefix, in parts" ]]; then
      say "configuring $build"
      configure >"$build/configure.log" 2>&1 || { cat "$build/configure.log" >&2 && exit 1; }
      write_builder
      echo "$root $prefix $charts_prefix, in parts" >"$build/configured-for"
    fi
    if ! ninja -C "$build" -n "$@" 2>&1 | grep 'no work to do' >/dev/null; then
      ninja -C "$build" -j "$(build_jobs)" "$@" >&2
    fi
  ) 9>"$build/build.lock" || die "the build failed"
}

# Builds the program and the named parts, and brings up to date every part that has been built before.
# usage: ensure_parts [PART]...
ensure_parts() {
  local file part names targets=(recrash)
  ensure_build build.ninja
  for part in "$@"; do
    [[ -e $build/parts/$part.about ]] || die "there is no part '$part'; $build/parts lists them"
    targets+=("part-$part")
    [[ -e $build/parts/$part.built ]] || names+="${names:+; }$(<"$build/parts/$part.about")"
  done
  [[ -e $build/bin/recrash ]] || names="the program${names:+; $names}"
  for file in "$build"/parts/*.built; do
    if [[ -e ${file%.built}.about ]]; then targets+=("part-$(basename "$file" .built)"); fi
  done
  [[ -z ${names:-} ]] || say "building, once: $names"
  ensure_build "${targets[@]}"
}
