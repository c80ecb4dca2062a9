#!/usr/bin/env bash
# Runs one fet-jax job on a Slurm cluster, one process a node with all of that node's GPUs. From the checkout:
#
#   launch/worker.sh setup cuda
#   sbatch --nodes=2 --gpus-per-node=8 --time=4:00:00 launch/slurm.sbatch train --data DATA --out RUN ...
#
#SBATCH --job-name=fet-jax
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so the checkout cannot be found from its path.
worker=${FET_JAX_CHECKOUT:-$SLURM_SUBMIT_DIR}/launch/worker.sh
if [[ ! -e $worker ]]; then
  echo "submit from the fet_jax checkout, or set FET_JAX_CHECKOUT" >&2
  exit 2
fi
hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export JAX_COORDINATOR_ADDRESS=${hosts%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))

trap : TERM # outlive a preemption notice, so that the tasks can finish saving
status=0
# Where KillOnBadExit is set, the first task's 75 would have the others killed, and srun would return their signal.
# shellcheck disable=SC2016 # each task expands these for itself
srun --kill-on-bad-exit=0 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  bash -c 'JAX_NUM_PROCESSES=$SLURM_NTASKS JAX_PROCESS_ID=$SLURM_PROCID exec bash "$@"' _ "$worker" run "$@" ||
  status=$?

# scancel sends SIGTERM too, and a cancelled job must stay cancelled.
if [[ $status == 75 && ${SLURM_RESTART_COUNT:-0} -lt ${FET_JAX_MAX_RESTARTS:-10} &&
  $(squeue --noheader --format=%T --jobs="$SLURM_JOB_ID") == RUNNING ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
