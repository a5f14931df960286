#!/usr/bin/env bash
# One run of a sweep for each task of a Slurm job array. Shortly before its time is up, a task saves
# and goes back into the queue. `paac sweep FILE --list` gives the numbers:
#
#   sbatch --array=0-17 scripts/sweep.slurm six-games
#
#SBATCH --job-name=paac
#SBATCH --cpus-per-task=4
#SBATCH --mem=4G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

sweep=${1:?name a sweep: sbatch --array=0-17 sweep.slurm six-games}
index=${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array}
out_of_time=false

"${PAAC:-paac}" sweep "$sweep" --index "$index" --workers "${SLURM_CPUS_PER_TASK:-1}" &
run=$!
trap 'out_of_time=true; kill -TERM "$run"' USR1
# scancel and pre-emption: save, and leave any requeueing to Slurm.
trap 'kill -TERM "$run"' TERM

# A trapped signal ends a wait early.
while kill -0 "$run" 2>/dev/null; do wait "$run"; done
wait "$run"
status=$?

if $out_of_time && [ "$status" -eq 143 ]; then
  exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$index"
fi
exit "$status"
