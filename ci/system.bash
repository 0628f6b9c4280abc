# shellcheck shell=bash disable=SC2154
# Part of setup.bash, whose variables it uses: the set-up from Debian's packages and pip, where there is no conda tool.

install_debian_packages() {
  local package missing=() as_root=()
  type -P dpkg-query >/dev/null ||
    die "set-up needs micromamba, mamba or conda on PATH, or else Debian's apt; docs/building.md has other ways"
  for package in $(listed debian); do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null &&
    return
  die "could not install them. As root, run: apt-get install ${missing[*]}"
}

# Prints the prefix of a virtual environment with PyTorch.
ensure_system_environment() {
  local packages=('torch==2.11.*' 'torchvision==0.26.*') prefix
  if [[ $flavour == cuda12 ]]; then packages=('torch==2.10.*' 'torchvision==0.25.*'); fi # PyPI's 2.11 is for CUDA 13
  mapfile -t -O 2 packages < <(listed pip)
  prefix=$cache/system-$({ listed debian && printf '%s\n' "${packages[@]}"; } | sha256sum | cut -c1-10)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$cache" || die "cannot create $cache; set RECRASH_CACHE to a folder that you can write"
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit
      install_debian_packages
      say "there is no conda tool, so installing PyTorch with pip into $prefix (once)"
      pip=("$prefix/bin/python" -m pip install --quiet --disable-pip-version-check)
      # Only mmcv's sources are wanted. This package has no compiled ops, and so is kept from being imported.
      /usr/bin/python3 -m venv --clear "$prefix" && "${pip[@]}" "${packages[@]}" &&
        "${pip[@]}" --no-deps --ignore-installed --prefix "$prefix/mmcv" mmcv-lite==2.2.0 && touch "$prefix/.complete"
    ) >&2 9>"$cache/install.lock" || die "could not install the system environment"
  fi
  echo "$prefix"
}
