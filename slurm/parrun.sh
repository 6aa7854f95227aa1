#!/usr/bin/env bash
# Runs any pipeline.
#
#     sbatch -w "$(su-info line --nodelist)" slurm/parrun.sh line stack.su @stack.flow
#
# Options go to su-parrun. PARSU_LAUNCHER=srun uses srun in place of mpirun. The job outlives a
# node, saves its work before the time limit, and goes on from there when it is submitted again.
#SBATCH --job-name=su-parrun
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --signal=B:TERM@30
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 3)); then
    echo "Usage: sbatch [SBATCH OPTION]... slurm/parrun.sh IN OUT 'PIPELINE' [OPTION]..." >&2
    exit 2
fi

exec su-launch -- su-parrun "$@"
