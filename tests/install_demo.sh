#!/usr/bin/env bash
# Install offramp in a new environment outside the checkout, and follow the tutorial there:
#   bash tests/install_demo.sh wheel|git|conda
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
cd "$work"
case $1 in
    wheel)
        "$checkout/.venv/bin/python" -m build --wheel --outdir dist "$checkout"
        "python$(< "$checkout/.python-version")" -m venv env
        env/bin/pip install dist/*.whl
        ;;
    git)
        "python$(< "$checkout/.python-version")" -m venv env
        env/bin/pip install "git+file://$checkout"
        ;;
    conda)
        "${CONDA:-micromamba}" env create --yes --prefix "$work/env" --file "$checkout/envs/offramp.yaml"
        ;;
esac
env/bin/offramp init sample
(cd sample && ../env/bin/offramp run --dry-run)
OFFRAMP_TEST_PROGRAMS=$work/env/bin "$checkout/.venv/bin/pytest" "$checkout/tests/starter/test_tutorial.py"
