#!/usr/bin/env bash
# Builds the addon for Windows, and runs the test suite on it in a real node.exe under Wine.
# With arguments, only vitest runs, and gets them: `__test__/store -t lost`.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Debian's Wine has no preloader, so a randomly placed heap can take an address that Windows fixes,
# and that process then fails to start.
if [[ -z ${FIXED_ADDRESSES-} ]] && setarch -R true 2>/dev/null; then
  FIXED_ADDRESSES=1 exec setarch -R bash scripts/wine/test.sh "$@"
fi

source scripts/wine/setup.sh
node scripts/build.mjs

# A copy of the checkout as it would be on Windows, with that system's binaries and node_modules.
copy=$WORK/checkout
mkdir -p "$copy"
if ! cmp -s package-lock.json "$copy/package-lock.json"; then
  rm -rf "$copy/node_modules"
fi
find "$copy" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {} +
git ls-files -z --cached --others --exclude-standard |
  tar -c --null --files-from=- --ignore-failed-read --warning=none | tar -x -C "$copy"
[[ -d $copy/node_modules ]] || (cd "$copy" && npm ci --include=dev --ignore-scripts --os=win32 --cpu=x64)

windows_cargo build --locked
mkdir "$copy/native"
cp "$WORK/x86_64-pc-windows-gnu/debug/taskwarden_addon.dll" "$copy/native/taskwarden.node"
cp "$WORK"/x86_64-pc-windows-gnu/debug/taskwarden-*.exe "$copy/native"
cp -r dist "$copy"

# The other modules are pure, and behave the same everywhere.
(($#)) || windows_cargo test --locked --package taskwarden --lib -- process:: store:: </dev/null

excluded=(
  '__test__/adapters/a2a-*'         # node.exe cannot open a TCP connection under Wine.
  __test__/adapters/package.test.ts # Wine cannot make a junction.
  __test__/types.test.ts            # It only runs tsc, which is the same everywhere.
)

run=$PWD/scripts/wine/run.mjs
cd "$copy"
TASKWARDEN_TEST_EXCLUDE=${excluded[*]} NO_COLOR=1 node "$run" "$WORK/log" "$TOOLS/winnode/node.exe" node_modules/vitest/vitest.mjs run \
  --reporter=default --reporter=./scripts/wine/reporter.mjs --maxWorkers="$(nproc)" "$@"
