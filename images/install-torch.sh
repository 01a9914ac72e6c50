#!/bin/sh
# Installs a flavour's PyTorch. TORCH replaces the requirement and TORCH_INDEX the index that
# is asked beside PyPI ("none" for PyPI alone).
set -eu
flavour=$1
case $flavour in
  cpu) torch=torch==2.13.0+cpu index=https://download.pytorch.org/whl/cpu ;;
  cuda) torch=torch==2.13.0+cu126 index=https://download.pytorch.org/whl/cu126 ;;
  cuda13) torch=torch===2.13.0 index=none ;;
  ipex) torch=torch==2.8.0 index=https://download.pytorch.org/whl/cpu ;;
esac
torch=${TORCH:-$torch}
index=${TORCH_INDEX:-$index}
pins=/opt/build/pins
pip=/opt/torch/bin/pip

python -m venv /opt/torch
$pip install --no-deps -r $pins/torch-common.txt
set -- "$torch" -c $pins/torch-common.txt -c "$pins/torch-$flavour.txt"
[ "$index" = none ] || set -- "$@" --extra-index-url "$index"
[ "$flavour" != ipex ] || set -- "$@" intel-extension-for-pytorch
$pip install "$@"
