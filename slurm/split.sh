#!/usr/bin/env bash
# Cuts traces into fragments, one on each node of the allocation.
#
#     sbatch -N 7 slurm/split.sh line.su line --store /scratch/parsu --copies 2
#
# Options go to su-split. PARSU_LAUNCHER=srun uses srun in place of mpirun. The job outlives a
# node, saves its work before the time limit, and goes on from there when it is submitted again.
#SBATCH --job-name=su-split
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --signal=B:TERM@30
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 2)); then
    echo "Usage: sbatch [SBATCH OPTION]... slurm/split.sh IN OUT [OPTION]..." >&2
    exit 2
fi

exec su-launch -- su-split "$@"
