# One recipe for every flavour: docker build -f images/Dockerfile --build-arg FLAVOUR=cuda .
# It keeps to what the classic builder understands.
ARG BASE_IMAGE=python:3.11.14-slim-bookworm

# A stage of its own, so that TensorFlow's layer depends on its pins and not on FLAVOUR:
# cuda and cuda13 then share it.
FROM ${BASE_IMAGE} AS tensorflow-pins
ARG FLAVOUR=cpu
COPY images/pins/tensorflow-*.txt /pins/
RUN case "$FLAVOUR" in \
        cpu) cp /pins/tensorflow-cpu.txt /tensorflow.txt ;; \
        cuda | cuda13) cp /pins/tensorflow-cuda.txt /tensorflow.txt ;; \
        ipex) touch /tensorflow.txt ;; \
        *) echo "FLAVOUR is '$FLAVOUR'; it must be cpu, cuda, cuda13 or ipex" >&2; exit 2 ;; \
    esac

FROM ${BASE_IMAGE}

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_DEFAULT_TIMEOUT=180

# torch.compile needs a C++ compiler, and Python's headers where the base image lacks them.
RUN apt-get update -qq \
    && headers=$(python -c "import os, sysconfig; print('' if os.path.exists(sysconfig.get_path('include') + '/Python.h') else 'python3-dev')") \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++ $headers \
    && rm -rf /var/lib/apt/lists/*

COPY images/pins/benchsuite.txt /opt/build/pins/
RUN python -m venv /opt/benchsuite \
    && /opt/benchsuite/bin/pip install --no-deps -r /opt/build/pins/benchsuite.txt \
    && /opt/benchsuite/bin/pip check

# TensorFlow has an environment of its own: its CUDA wheels conflict with PyTorch's.
COPY --from=tensorflow-pins /tensorflow.txt /opt/build/pins/
RUN if [ -s /opt/build/pins/tensorflow.txt ]; then \
        python -m venv /opt/tensorflow \
        && /opt/tensorflow/bin/pip install --no-deps -r /opt/build/pins/tensorflow.txt \
        && /opt/tensorflow/bin/pip check; \
    fi

ARG FLAVOUR=cpu
ARG TORCH=
ARG TORCH_INDEX=
COPY images/install-torch.sh /opt/build/
COPY images/pins/torch-*.txt /opt/build/pins/
RUN sh /opt/build/install-torch.sh "$FLAVOUR"

# The source comes last, so that changing it rebuilds none of the layers above.
COPY images/entrypoint.py images/verify.py images/stub_driver.* /opt/build/
COPY benchsuite /opt/source/benchsuite
COPY runner/benchsuite_runner /opt/source/benchsuite_runner
COPY registry/benchsuite_registry /opt/source/benchsuite_registry
COPY data /opt/source/benchsuite_registry/_data

ARG VERSION=0.1.0
ARG REVISION=
ENV PATH=/opt/benchsuite/bin:$PATH \
    BENCHSUITE_IMAGE=benchsuite:${FLAVOUR}-${VERSION} \
    BENCHSUITE_TORCH_PYTHON=/opt/torch/bin/python \
    BENCHSUITE_TENSORFLOW_PYTHON=/opt/tensorflow/bin/python \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1
RUN echo /opt/source > "$(python -c "import site; print(site.getsitepackages()[0])")/benchsuite.pth" \
    && chmod -R a+rX /opt/source /opt/build \
    && python -m compileall -q /opt/source \
    && printf '#!/bin/sh\nexec /opt/benchsuite/bin/python /opt/build/entrypoint.py "$@"\n' \
        > /usr/local/bin/benchsuite \
    && chmod a+rx /usr/local/bin/benchsuite \
    && python /opt/build/verify.py "$FLAVOUR" "$VERSION"

LABEL org.opencontainers.image.title="benchsuite ${FLAVOUR}" \
    org.opencontainers.image.description="Measures how fast a machine trains neural networks" \
    org.opencontainers.image.version="${VERSION}" \
    org.opencontainers.image.revision="${REVISION}" \
    org.opencontainers.image.ref.name="benchsuite:${FLAVOUR}-${VERSION}" \
    benchsuite.flavour="${FLAVOUR}"

WORKDIR /results
ENTRYPOINT ["/usr/local/bin/benchsuite"]
CMD ["run"]
