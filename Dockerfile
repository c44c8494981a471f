# The default target runs on the CPU. `--target gpu` has CUDA builds of PyTorch and FAISS.

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1 TRANSREC_HOME=/var/lib/transrec
RUN useradd --uid 10001 --create-home transrec && install --directory --owner transrec --mode 700 "$TRANSREC_HOME"
WORKDIR /srv
EXPOSE 8000
CMD ["transrec", "serve", "--host", "0.0.0.0"]

FROM base AS gpu
# Triton needs a C compiler at run time.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /source/
RUN pip install --requirement /source/constraints.txt
COPY . /source
# The two builds of FAISS install over each other, so one goes before the other comes.
RUN pip install /source && pip uninstall --yes faiss-cpu && pip install faiss-gpu==1.15.1
USER 10001

FROM base AS cpu
COPY constraints.txt /source/
RUN pip install --index-url https://download.pytorch.org/whl/cpu --requirement /source/constraints.txt
COPY . /source
# hadolint ignore=DL3013
RUN pip install /source
USER 10001
