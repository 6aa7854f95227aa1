#!/usr/bin/env bash
# Sorts traces by header keys.
#
#     sbatch -w "$(su-info line --nodelist)" slurm/sort.sh line gathers cdp offset
#
# Options go to su-parsort. PARSU_LAUNCHER=srun uses srun in place of mpirun. The job outlives a
# node, saves its work before the time limit, and goes on from there when it is submitted again.
#SBATCH --job-name=su-sort
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --signal=B:TERM@30
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 3)); then
    echo "Usage: sbatch [SBATCH OPTION]... slurm/sort.sh IN OUT [+-]KEY... [OPTION]..." >&2
    exit 2
fi

exec su-launch -- su-parsort "$@"
