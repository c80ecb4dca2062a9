#!/usr/bin/env bash
# Runs a fet-jax job on a Cloud TPU slice, and sees it through preemptions.
set -euo pipefail

usage() {
  cat <<'EOF'
usage: launch/tpu.sh --name NAME --zone ZONE --type TYPE [options] -- train --data gs://... --out gs://... ...
       launch/tpu.sh status|logs|stop|delete --name NAME --zone ZONE

  --type TYPE        accelerator type, such as v5litepod-16
  --spot             a preemptible slice; it is recreated after a preemption, and the job resumes
  --max-restarts N   give up after this many restarts (default 10)
  --project ID       default: gcloud's
  --runtime VERSION  default: the usual one for the type
  --upload FILE      also copy this file, such as a config, to the job's working folder; may be repeated
  --dry-run          print the gcloud commands, and run none

The slice stays up, and is billed, until you delete it.
EOF
}

say() { echo "tpu.sh: $*" >&2; }
die() {
  say "$*"
  exit 2
}

# For a shell to read back, whatever the words hold.
quote() {
  local word escaped="'\\''"
  for word in "$@"; do
    if [[ $word =~ ^[A-Za-z0-9_./:=@,+-]+$ ]]; then printf '%s ' "$word"; else printf "'%s' " "${word//\'/$escaped}"; fi
  done
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
poll=${FET_JAX_POLL_SECONDS:-20}
action=run name='' zone='' type='' project='' runtime='' spot='' dry_run='' max_restarts=10 uploads=()
while [[ $# -gt 0 ]]; do
  case $1 in
    --name=* | --zone=* | --type=* | --project=* | --runtime=* | --max-restarts=* | --upload=*)
      set -- "${1%%=*}" "${1#*=}" "${@:2}"
      continue
      ;;
    --name | --zone | --type | --project | --runtime | --max-restarts | --upload)
      [[ $# -ge 2 ]] || die "$1 needs a value"
      option=${1#--}
      if [[ $option == upload ]]; then uploads+=("$2"); else printf -v "${option//-/_}" %s "$2"; fi
      shift
      ;;
    --spot) spot=yes ;;
    --dry-run) dry_run=yes ;;
    status | logs | stop | delete) action=$1 ;;
    -h | --help) usage && exit 0 ;;
    --) shift && break ;;
    *) die "unknown argument $1; the job's own arguments go after --" ;;
  esac
  shift
done
job=("$@")
[[ -n $name && -n $zone ]] || die "--name and --zone are required; see --help"
where=("--zone=$zone" ${project:+"--project=$project"})

tpu() {
  if [[ -n $dry_run ]]; then
    quote gcloud compute tpus tpu-vm "$@" "${where[@]}" && echo
  else
    gcloud compute tpus tpu-vm "$@" "${where[@]}"
  fi
}

# gcloud asks ssh for no keep-alives, and without them ssh waits for hours on a worker that has vanished.
on_workers() { tpu ssh "$name" --worker=all --ssh-flag=-oServerAliveInterval=30 "--command=$1"; }

# Sets state, found_type and found_spot. Only the status NOT_FOUND counts as absent: a failed login must not create
# a slice, and a mistyped zone, which is "not found or access is unauthorized", must not pass for an empty one.
describe() {
  local answer fields='state,acceleratorType,schedulingConfig.spot,schedulingConfig.preemptible'
  state=ABSENT found_type='' found_spot=''
  [[ -z $dry_run ]] || return 0
  if answer=$(tpu describe "$name" "--format=value($fields)" 2>"$scratch/errors"); then
    read -r state found_type found_spot <<<"$answer"
  elif ! grep -q ') NOT_FOUND: ' "$scratch/errors"; then
    cat "$scratch/errors" >&2
    state=UNREADABLE # UNKNOWN is a state of the slice itself, after a failed repair
  fi
}

report_billing() {
  describe
  local target
  target=$(quote --name "$name" --zone "$zone" ${project:+--project "$project"})
  case $state in
    ABSENT) say "$name does not exist; no TPU is being billed" ;;
    READY) say "$name is still running and being billed; delete it with: $0 delete $target" ;;
    *) say "$name is in state $state, and may be billed; delete it with: $0 delete $target" ;;
  esac
}

refuse_local_output() {
  local out='' i
  for ((i = 0; i < ${#job[@]}; i++)); do
    case ${job[i]} in
      --out) out=${job[i + 1]:-} ;;
      --out=*) out=${job[i]#--out=} ;;
    esac
  done
  [[ $out == gs://* || (-z $out && ${job[0]} != demo) ]] || die "$1, so --out must be on gs://, not a worker's own disk"
}

check_job() {
  [[ ${#job[@]} -gt 0 ]] || die "no job: put it after --, as in -- train --data ... --out ..."
  [[ $type =~ ^[a-z0-9]+-([0-9]+)$ ]] || die "--type is required, and looks like v5litepod-16"
  cluster=''
  [[ ${BASH_REMATCH[1]} -le 8 ]] || cluster=auto # one host has at most 8 of what the type counts
  [[ $max_restarts =~ ^[0-9]+$ ]] || die "--max-restarts needs a number"
  [[ -z $spot ]] || refuse_local_output "a preempted slice loses its disks"
  [[ -z $cluster ]] || refuse_local_output "$type has several hosts"
  [[ -z $cluster || ${job[0]} =~ ^(train|evaluate|predict|sweep|demo)$ ]] || die "${job[0]} runs on one host only"
  case ${runtime:+given}$type in
    given*) ;;
    v[234]-*) runtime=tpu-ubuntu2204-base ;;
    v5litepod-*) runtime=v2-alpha-tpuv5-lite ;;
    v5p-*) runtime=v2-alpha-tpuv5 ;;
    v6e-*) runtime=v2-alpha-tpuv6e ;;
    *) die "no runtime is known for $type; give --runtime" ;;
  esac
}

# Only what the job needs leaves this machine. Each version of the code gets its own folder on the workers.
bundle_code() {
  local file
  mkdir -p "$scratch/bundle/uploads"
  tar -C "$root" --exclude=__pycache__ -cf - fet_jax configs launch pyproject.toml setup.py README.md LICENSE |
    tar -C "$scratch/bundle" -xf -
  for file in ${uploads[@]+"${uploads[@]}"}; do
    cp -- "$file" "$scratch/bundle/uploads/" || die "cannot upload $file"
  done
  version=$(cd "$scratch/bundle" && find . -type f -exec cksum {} + | sort | cksum | tr ' ' -)
  tar -C "$scratch/bundle" -czf "$scratch/fet_jax-$version.tar.gz" .
}

# Returns 1 where trying again may help.
ensure_slice() {
  local waited
  describe
  for ((waited = 0; waited < 90; waited++)); do
    [[ $state == *ING ]] || break # CREATING, DELETING, REPAIRING and the like
    say "$name is $state; waiting"
    sleep "$poll"
    describe
  done
  [[ -z $found_type || $found_type == "$type" ]] || die "$name exists, but is a $found_type"
  if [[ $found_spot == *True* ]]; then
    refuse_local_output "$name is preemptible"
    spot=yes
  fi
  case $state in
    READY) say "using $name" && return 0 ;;
    PREEMPTED | TERMINATED)
      say "$name is $state and cannot be restarted; recreating it"
      tpu delete "$name" --quiet || return 1
      ;;
    ABSENT) ;;
    UNREADABLE) return 1 ;;
    *) die "$name is $state; start or delete it" ;;
  esac
  tpu create "$name" "--accelerator-type=$type" "--version=$runtime" ${spot:+--spot}
}

attempt() {
  local bundle=fet_jax-$version.tar.gz code=code/$version
  local unpack="mkdir -p .fet_jax/$code && cd .fet_jax && flock unpack.lock tar -C $code -xzf ~/$bundle"
  local link="ln -sfn $code current && ln -sfn $code/configs configs && cp -R $code/uploads/. ."
  tpu scp "$scratch/$bundle" "$name:" --worker=all || return
  on_workers "$unpack && $link && bash $code/launch/worker.sh setup tpu" || return
  on_workers "cd .fet_jax && FET_JAX_CLUSTER=$cluster bash $code/launch/worker.sh start $1 $(quote "${job[@]}")"
}

# 75 is the job's "run me again", and 255 a lost connection. After any other failure the slice's state decides,
# and it can take a while to show a preemption.
was_interrupted() {
  local check
  [[ $1 != 130 ]] || return 1
  for check in 1 2 3; do
    [[ $check == 1 ]] || sleep "$poll"
    describe
    [[ $state == READY ]] || return 0
    [[ -n $spot ]] || break
  done
  [[ $1 == 75 || $1 == 255 ]]
}

run_job() {
  local restarts status
  for ((restarts = 0; ; restarts++)); do
    status=0
    if ensure_slice; then
      attempt "$(date +%Y%m%d-%H%M%S)-$$-$restarts" || status=$?
      [[ $status != 0 ]] && was_interrupted "$status" || return "$status"
      # A preemption leaves the slice behind in some state. If it is gone, somebody meant to end the job.
      [[ $state != ABSENT && $state != DELETING ]] || { say "$name was deleted" && return "$status"; }
    elif [[ $restarts == 0 ]]; then
      return 1
    fi
    [[ $restarts -lt $max_restarts ]] || { say "giving up after $restarts restarts" && return 75; }
    say "the job was interrupted; restart $((restarts + 1)) of $max_restarts"
    sleep "$poll"
  done
}

[[ $action != run ]] || check_job
[[ -n $dry_run ]] || command -v gcloud >/dev/null || die "gcloud is not installed"
scratch=$(mktemp -d)
trap '[[ -n $dry_run ]] || report_billing; rm -rf "$scratch"' EXIT
trap 'say "no longer following; a job that has started goes on, and the same command rejoins it"; exit 130' INT TERM
worker="bash .fet_jax/current/launch/worker.sh"
case $action in
  run)
    bundle_code
    run_job
    ;;
  status)
    describe
    [[ -n $dry_run ]] || echo "$name: $state $found_type"
    [[ $state != READY && -z $dry_run ]] || on_workers "if [ -e .fet_jax/current ]; then $worker status; else echo no job; fi"
    ;;
  logs | stop) on_workers "$worker $action" ;;
  delete) tpu delete "$name" --quiet ;;
esac
