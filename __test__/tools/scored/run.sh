#!/usr/bin/env bash
# Installs the programs of the scored suite, and runs it. The arguments are those of score.mjs.
set -euo pipefail
cd "$(dirname "$0")/../../.."
source scripts/tools.sh
need_test_programs
need_python313
node scripts/build.mjs
npm ci --prefix __test__/tools/scored --no-audit --no-fund --loglevel=error
node __test__/tools/scored/score.mjs "$@"
