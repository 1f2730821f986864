# Sourced by the scripts that need more than the machine's own Rust and Node. Each `need_` function
# installs what is missing, on Debian or Ubuntu with micromamba, and leaves alone what is there.

TOOLS=${TASKWARDEN_TOOLS:-$HOME/.cache/taskwarden}
mkdir -p "$TOOLS"

# need_apt PACKAGE...
need_apt() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The programs that the tests run, on Debian or Ubuntu.
need_test_programs() {
  need_apt bc bubblewrap curl direnv ed fish gdb less make openssh-client openssl procps python3 ripgrep sqlite3 strace tcl vim zoxide zsh
}

# need_conda FOLDER FILE ARGUMENT...: fills $TOOLS/FOLDER from conda-forge, unless it has FILE.
need_conda() {
  local folder=$TOOLS/$1 file=$2
  shift 2
  [[ -e $folder/$file ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $folder, and is not on the PATH" >&2
    return 1
  fi
  rm -rf "$folder"
  micromamba create -y -q -p "$folder" -c conda-forge "$@"
}

# The oldest Rust that the code supports, with the standard libraries of the other targets.
need_rust194() {
  local targets=(x86_64-pc-windows-msvc {aarch64,x86_64}-apple-darwin aarch64-unknown-linux-gnu)
  local libraries=("${targets[@]/#/rust-std-}")
  need_conda rust194 lib/rustlib/x86_64-apple-darwin rust=1.94.0 "${libraries[@]/%/=1.94.0}"
  PATH=$TOOLS/rust194/bin:$PATH
}

# A Rust with the source of its standard library, for targets that conda-forge has no build of.
need_rust195() {
  need_conda rust195 lib/rustlib/src rust=1.95.0 rust-src=1.95.0
  PATH=$TOOLS/rust195/bin:$PATH
}

need_powershell() {
  need_conda pwsh bin/pwsh powershell
  # A launcher, so that no other program, and nothing under Wine, gets these variables.
  mkdir -p "$TOOLS/bin"
  printf '#!/bin/sh\nDOTNET_ROOT=%q DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 POWERSHELL_TELEMETRY_OPTOUT=1 exec %q "$@"\n' \
    "$TOOLS/pwsh/lib/dotnet" "$TOOLS/pwsh/bin/pwsh" >"$TOOLS/bin/pwsh"
  chmod +x "$TOOLS/bin/pwsh"
  PATH=$PATH:$TOOLS/bin
}

# The other supported versions of Node, as `node22` and `node24`.
need_nodes() {
  mkdir -p "$TOOLS/bin"
  for version in 22 24; do
    need_conda "node$version" bin/node "nodejs=$version"
    ln -sf "$TOOLS/node$version/bin/node" "$TOOLS/bin/node$version"
  done
  PATH=$PATH:$TOOLS/bin
}

# A Python whose REPL edits several lines, and IPython.
need_python313() {
  need_conda python313 bin/ipython python=3.13 ipython
  mkdir -p "$TOOLS/bin"
  ln -sf "$TOOLS"/python313/bin/{python3.13,ipython} "$TOOLS/bin/"
  PATH=$PATH:$TOOLS/bin
}

need_windows_node() {
  need_conda winnode node.exe --platform win-64 --no-deps nodejs=22
}

need_windows_shells() {
  need_conda winbash Library/usr/bin/bash.exe --platform win-64 --no-deps m2-bash m2-msys2-runtime
  need_conda winpwsh powershell/pwsh.exe --platform win-64 --no-deps powershell=7.5
}

# need_pip PROGRAM PACKAGE...: the program comes from the package of its name.
need_pip() {
  if [[ ! -x $TOOLS/venv/bin/$1 ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_apt python3-venv
    python3 -m venv "$TOOLS/venv"
    "$TOOLS/venv/bin/pip" install -q "$@"
  fi
  PATH=$TOOLS/venv/bin:$PATH
}

need_zigbuild() {
  need_pip cargo-zigbuild ziglang
}
