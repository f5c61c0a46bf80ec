#!/bin/bash
# Packs the package, installs it outside the checkout, and guards a real ONNX Runtime call. Takes the symshape command.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT

"$1" contract "$root/examples/segmenter.onnx" -o "$directory/contract.json"
(cd "$root/typescript" && npm pack --silent --pack-destination "$directory")
cd "$directory"
echo '{"type": "module", "private": true}' > package.json
npm install --silent --ignore-scripts ./symshape-*.tgz onnxruntime-web
cp "$root/typescript/examples/guarded-run.js" .
node guarded-run.js "$root/examples/segmenter.onnx" contract.json 375 500
