#!/bin/sh
# Train on every GPU of this machine. Arguments go to `pbfm train`; PROCESSES overrides the count.
set -eu
exec torchrun --master-addr 127.0.0.1 --master-port "${PORT:-29500}" --nproc-per-node "${PROCESSES:-gpu}" \
    --module pbfm train "$@"
