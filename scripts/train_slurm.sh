#!/bin/bash
# sbatch --nodes 2 --gpus-per-node 8 scripts/train_slurm.sh RUN [options of pbfm train]
# RUN must be on a file system that all nodes share. A requeued or resubmitted job resumes.
#SBATCH --job-name pbfm
#SBATCH --ntasks-per-node 1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --signal TERM@120
set -eu
run=$1
shift
[ -f "$run/config.json" ] && set -- --resume
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
exec srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node gpu \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$head:${PORT:-29500}" \
    --module pbfm train --out "$run" "$@"
