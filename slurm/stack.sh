#!/usr/bin/env bash
# Stacks gathers, with the parameters of sustack.
#
#     sbatch -w "$(su-info flat --nodelist)" slurm/stack.sh flat stack.su key=cdp
#
# Options go to su-parrun. PARSU_LAUNCHER=srun uses srun in place of mpirun. The job outlives a
# node, saves its work before the time limit, and goes on from there when it is submitted again.
#SBATCH --job-name=su-stack
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --signal=B:TERM@30
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 2)); then
    echo "Usage: sbatch [SBATCH OPTION]... slurm/stack.sh IN OUT [NAME=VALUE]... [OPTION]..." >&2
    exit 2
fi

exec su-launch -- su-parrun --one-stage "$1" "$2" sustack "${@:3}"
