#!/usr/bin/env bash
# Runs one fet-jax job as N processes on this machine. With GPUs, process i takes GPU i.
#
#   launch/local.sh N [--] train --data DATA --out RUN ...
set -euo pipefail

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: launch/local.sh N [--] COMMAND [ARGS...]" >&2
  exit 2
fi
count=$1
shift
[[ $1 != -- ]] || shift

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
export JAX_COORDINATOR_ADDRESS=127.0.0.1:$port JAX_NUM_PROCESSES=$count
pids=()
trap 'kill -TERM "${pids[@]}" 2>/dev/null || true' TERM INT
for ((i = 0; i < count; i++)); do
  JAX_PROCESS_ID=$i JAX_LOCAL_DEVICE_IDS=$i bash "$(dirname "${BASH_SOURCE[0]}")/worker.sh" run "$@" &
  pids+=($!)
done

# The first status that is not 0 is the job's. A process whose peer has died exits by itself.
result=0
for pid in "${pids[@]}"; do
  while kill -0 "$pid" 2>/dev/null; do wait "$pid" || true; done # a signal interrupts wait
  status=0
  wait "$pid" || status=$?
  [[ $result != 0 ]] || result=$status
done
exit "$result"
