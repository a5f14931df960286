#!/usr/bin/env bash
# One run on several machines. Shortly before its time is up, it saves and goes back into the queue.
# It needs a paac built with PAAC_FEATURES=mpi, and takes the flags of `paac train`:
#
#   sbatch scripts/ranks.slurm --env Breakout -e 512 --steps 200M
#
#SBATCH --job-name=paac
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

out_of_time=false
# A requeued job gets the same flags, and --fresh would set aside all that it has done.
flags=()
for flag in "$@"; do
  [[ $flag == --fresh && ${SLURM_RESTART_COUNT:-0} -gt 0 ]] || flags+=("$flag")
done

srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" "${PAAC:-paac}" train "${flags[@]}" &
run=$!
# The ranks are signalled, since srun itself would kill them.
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID.0"' USR1
# scancel and pre-emption signal the ranks too: wait for the save, and leave any requeueing to Slurm.
trap : TERM

# A trapped signal ends a wait early.
while kill -0 "$run" 2>/dev/null; do wait "$run"; done
wait "$run"
status=$?

if $out_of_time && [ "$status" -ne 0 ]; then
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
