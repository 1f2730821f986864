#!/usr/bin/env bash
# Builds the addon for Windows, and tests it in a real node.exe under Wine.
# With arguments, only `node --test` runs, and gets them: `__test__/windows/store.test.mjs`.
set -euo pipefail
cd "$(dirname "$0")/../.."

source scripts/wine/setup.sh
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --include=dev --ignore-scripts

package=$(mktemp -d)
trap 'rm -rf "$package"' EXIT

windows_cargo build --locked
mkdir "$package"/{native,__test__}
cp "$WORK/x86_64-pc-windows-gnu/debug/taskwarden.dll" "$package/native/taskwarden.node"
cp package.json "$package"
cp -r __test__/windows "$package/__test__"
npx tsc --outDir "$package/dist"

# Under Wine, node.exe cannot use a Unix pipe or terminal, but it can use a file.
node_test() {
  local status=0
  (cd "$package" && timeout 600 wine "$TOOLS/winnode/node.exe" --test --test-reporter=spec \
    --test-concurrency=1 "$@") </dev/null >"$package/log" 2>&1 || status=$?
  cat "$package/log"
  return $status
}

if (($#)); then
  node_test "$@"
else
  # The other modules are pure, and behave the same everywhere.
  windows_cargo test --locked --lib --quiet -- process:: store:: </dev/null
  node_test __test__/windows/*.test.mjs
fi
