#!/usr/bin/env bash
# Runs fet-jax on one machine. tpu.sh, slurm.sbatch and local.sh all go through it.
#
#   worker.sh run ARGS...        run `fet-jax ARGS` in the foreground
#   worker.sh setup EXTRA        install this checkout with an extra (tpu, cuda) into its own .venv
#   worker.sh start ID ARGS...   run detached unless job ID was started before, then follow it
#   worker.sh logs|status|stop   act on the latest detached job
#
# FET_JAX_PYTHON names a Python that already has the package. Detached jobs are kept under FET_JAX_HOME.
set -euo pipefail

script=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/worker.sh
code=${script%/launch/worker.sh}
home=${FET_JAX_HOME:-$HOME/.fet_jax}
latest=$home/jobs/latest
readonly STOPPED=130 # not 75, which would have tpu.sh start the job again

die() {
  echo "worker.sh: $*" >&2
  exit 1
}

run() {
  local python=${FET_JAX_PYTHON:-$code/.venv/bin/python}
  [[ -n ${FET_JAX_PYTHON:-} || -x $python ]] || python=python3
  exec "$python" -m fet_jax "$@"
}

setup() {
  mkdir -p "$home"
  exec 8>"$home/setup.lock"
  flock 8
  [[ -z ${FET_JAX_PYTHON:-} && ! -e $code/.venv/complete ]] || return 0
  # uv brings a recent Python; that of a TPU image is too old for JAX.
  local uv=$home/uv/bin/uv
  [[ -x $uv ]] || python3 -m pip install --quiet --upgrade --target "$home/uv" uv
  "$uv" venv --quiet --clear --python 3.12 "$code/.venv"
  "$uv" pip install --quiet --compile-bytecode --python "$code/.venv/bin/python" "${code}[$1]"
  touch "$code/.venv/complete"
}

# The supervisor holds this lock for as long as it lives, however it ends.
is_live() { [[ -e $1/alive ]] && ! flock --nonblock --shared "$1/alive" true; }

supervise() {
  local job=$1 status=0
  shift
  run "$@" >"$job/output" 2>"$job/log" 7>&- &
  echo $! >"$job/pid"
  trap '' TERM # a shutdown signals every process, and the job's status must still be written
  wait $! || status=$?
  [[ ! -e $job/stopped || $status == 0 ]] || status=$STOPPED
  echo "$status" >"$job/status"
}

# gcloud repeats a command whose connection dropped, so this must be safe to call twice.
start() {
  local job=$home/jobs/$1 command
  shift
  command=$(printf '%q ' "$@")
  mkdir -p "$home/jobs"
  exec 9>"$home/start.lock"
  flock 9
  if [[ ! -e $job ]] && is_live "$latest"; then
    [[ $(<"$latest/command") == "$command" ]] || die "another job is running: $(<"$latest/command")"
    ln -s "$(readlink "$latest")" "$job"
  elif [[ ! -e $job ]]; then
    mkdir "$job"
    echo "$command" >"$job/command"
    touch "$job/log" "$job/output"
    ln -sfn "$job" "$latest"
    exec 7>"$job/alive"
    flock 7
    setsid nohup bash "$script" supervise "$job" "$@" </dev/null >/dev/null 2>&1 9>&- &
    exec 7>&-
  fi
  exec 9>&-
  follow "$job"
}

# Logs are shown as they come. The results come once, at the end, so a repeated connection does not double them.
follow() {
  [[ -e $1 ]] || die "no job has been started here"
  flock --shared "$1/alive" true >/dev/null 2>&1 &
  tail -n +1 -f --sleep-interval=0.2 --pid=$! "$1/log" >&2
  cat "$1/output"
  [[ -s $1/status ]] || die "the job was killed"
  return "$(<"$1/status")"
}

status() {
  if [[ ! -e $latest ]]; then
    echo "no job"
  elif is_live "$latest"; then
    echo "running: $(<"$latest/command")"
  else
    echo "ended with status $(cat "$latest/status" 2>/dev/null || echo unknown): $(<"$latest/command")"
  fi
}

stop() {
  if is_live "$latest"; then
    touch "$latest/stopped"
    kill -TERM "$(<"$latest/pid")" 2>/dev/null || true # another host's stop may have ended it already
    flock --shared --wait 600 "$latest/alive" true || die "the job has not stopped"
  fi
  status
}

action=${1:-}
[[ $# == 0 ]] || shift
case $action in
  run | setup | supervise | start | status | stop) "$action" "$@" ;;
  logs) follow "$latest" ;;
  *) die "usage: worker.sh run|setup|start|logs|status|stop" ;;
esac
