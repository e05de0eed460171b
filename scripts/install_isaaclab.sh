#!/bin/sh
# Make a virtual environment in which `--sim isaaclab` runs with Newton. Needs uv and about 8 GB.
# Usage: scripts/install_isaaclab.sh FOLDER
#
# Isaac Lab requires NVIDIA's proprietary omniverseclient, but imports it only to fetch remote assets, which
# pbfm never does. It is left out here, so that this script accepts no licence of Omniverse for you.
set -eu

folder=${1:?usage: $0 FOLDER}
project=$(dirname "$0")/..

uv venv --python 3.12 --allow-existing "$folder"
echo omniverseclient > "$folder/excluded.txt"
printf '%s\n' isaaclab==3.0.0 mujoco-usd-converter==0.6.1 pytest |
    uv pip compile - "$project/pyproject.toml" --python "$folder" --excludes "$folder/excluded.txt" \
        --quiet --no-header --no-annotate --output-file "$folder/requirements.txt"
uv pip install --python "$folder" --no-deps --requirements "$folder/requirements.txt" --editable "$project"
