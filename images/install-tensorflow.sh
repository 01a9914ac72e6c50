#!/bin/sh
# Gives TensorFlow an environment of its own: its CUDA wheels conflict with PyTorch's.
set -eu
case $1 in
  cpu) pins=tensorflow-cpu.txt ;;
  cuda | cuda13) pins=tensorflow-cuda.txt ;;
  ipex) exit 0 ;;
  *) echo "FLAVOUR is '$1'; it must be cpu, cuda, cuda13 or ipex" >&2; exit 2 ;;
esac
python -m venv /opt/tensorflow
/opt/tensorflow/bin/pip install --no-deps -r "/opt/build/pins/$pins"
/opt/tensorflow/bin/pip check
