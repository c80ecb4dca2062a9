import json
import os
import shlex
import signal
import sys

import pytest
from helpers import ROOT, finish, losses, read_metrics, start, tiny_settings, wait_until
from stand_ins import bucket

AWKWARD = ["it's", 'a "b"  c', "$HOME `id`; *", "", "back\\slash", "two\nlines"]


def write_script(path, body):
    path.write_text(f"#!/usr/bin/env bash\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def cloud(tmp_path):
    (tmp_path / "calls").touch()
    (tmp_path / "bin").mkdir()
    write_script(tmp_path / "bin/gcloud", f'exec {shlex.quote(sys.executable)} "{ROOT}/tests/stand_ins/gcloud" "$@"')
    return tmp_path


def tpu_sh(cloud, *arguments, python=sys.executable, **environment):
    environment |= {"CLOUD": cloud, "FET_JAX_POLL_SECONDS": 0, "FET_JAX_PYTHON": python}
    environment["PATH"] = f"{cloud / 'bin'}:{os.environ['PATH']}"
    return start(ROOT / "launch/tpu.sh", "--name", "n", "--zone", "z", *arguments, env=environment)


def calls(cloud):
    return (cloud / "calls").read_text().split()


def test_a_job_goes_through_a_dropped_connection_and_a_preemption(cloud, run, sample, tiny_bert):
    (cloud / "drop-ssh").touch()
    (cloud / "my config.yaml").write_text("train: {epochs: 12, checkpoint_every: 50}")
    with bucket.serve() as server:
        server.objects |= {f"data/{file.name}": (file.read_bytes(), 1) for file in sample.iterdir()}
        job = ["train", "--data", "gs://bucket/data", "--out", "gs://bucket/a run", "--config", "my config.yaml"]
        options = ["--type", "v5litepod-16", "--spot", "--upload", cloud / "my config.yaml"]
        launcher = tpu_sh(cloud, *options, "--", *job, *tiny_settings(tiny_bert), **server.environment)
        wait_until(lambda: "a run/model/model.json" in server.objects, launcher)
        assert [len(list(home.glob(".fet_jax/jobs/2*"))) for home in cloud.glob("worker*")] == [1, 1]
        (cloud / "slice.json").write_text((cloud / "slice.json").read_text().replace("READY", "PREEMPTED"))
        for pid in cloud.glob("worker*/.fet_jax/jobs/latest/pid"):
            os.kill(int(pid.read_text()), signal.SIGTERM)
        output, log = finish(launcher)
        metrics = json.loads(server.objects["a run/metrics.json"][0])
    assert output.count("test: strict") == 1 and "resuming from step" in log and "being billed" in log
    assert [call for call in calls(cloud) if call in ("create", "delete")] == ["create", "delete", "create"]
    assert metrics["devices"] == "2 x cpu"
    assert losses(metrics)[:3] == pytest.approx(losses(read_metrics(run))[:3], rel=2e-3)


def test_arguments_and_status_arrive_intact_and_the_slice_is_reused(cloud):
    python = write_script(cloud / "python", 'shift 2; printf "%s\\0" "$@" >"$HOME/arguments"; exit 7')
    for _ in range(2):
        finish(tpu_sh(cloud, "--type=v4-8", "--", "evaluate", *AWKWARD, python=python), status=7)
    assert (cloud / "worker1/arguments").read_text().split("\0")[:-1] == ["evaluate", *AWKWARD]
    assert calls(cloud).count("create") == 1 and "delete" not in calls(cloud)
    assert "is a v4-8" in finish(tpu_sh(cloud, "--type=v5p-8", "--", "evaluate"), status=2)[1]


def test_restarts_are_bounded(cloud):
    python = write_script(cloud / "python", 'echo >>"$HOME/starts"; exit 75')
    log = finish(tpu_sh(cloud, "--type=v4-8", "--max-restarts=2", "--", "evaluate", python=python), status=75)[1]
    assert "giving up" in log and (cloud / "worker0/starts").read_text() == "\n" * 3


def test_status_stop_logs_and_delete(cloud):
    python = write_script(
        cloud / "python", "trap 'exit 75' TERM; echo working >&2; for _ in {1..600}; do sleep 0.1; done"
    )
    launcher = tpu_sh(cloud, "--type=v4-8", "--", "evaluate", python=python)
    wait_until(
        lambda: sum(bool(log.read_text()) for log in cloud.glob("worker*/.fet_jax/jobs/latest/log")) == 2, launcher
    )
    assert "running: evaluate" in finish(tpu_sh(cloud, "status"))[0]
    assert "another job is running" in finish(tpu_sh(cloud, "--type=v4-8", "--", "predict"), status=1)[1]
    finish(tpu_sh(cloud, "stop"))
    assert "restart" not in finish(launcher, status=130)[1]
    assert "working" in finish(tpu_sh(cloud, "logs"), status=130)[1]
    assert "no TPU is being billed" in finish(tpu_sh(cloud, "delete"))[1]


@pytest.mark.parametrize("options", [["--type=v4-8", "--spot"], ["--type=v4-32"]])
def test_output_that_would_be_lost_is_refused(cloud, options):
    assert "must be on gs://" in finish(tpu_sh(cloud, *options, "--", "train", "--out=runs/a"), status=2)[1]
    assert not calls(cloud)


def test_a_dry_run_calls_nothing(cloud):
    output, _ = finish(tpu_sh(cloud, "--type=v6e-16", "--spot", "--dry-run", "--", "train", "--out", "gs://b/r"))
    commands = [shlex.split(line) for line in output.splitlines()]
    assert [command[4] for command in commands] == ["create", "scp", "ssh", "ssh"] and not calls(cloud)
    assert {"--spot", "--version=v2-alpha-tpuv6e", "--zone=z"} <= set(commands[0])
    assert "--ssh-flag=-oServerAliveInterval=30" in commands[-1]


def test_a_mistyped_zone_is_not_an_empty_one(cloud):
    for action in (["delete"], ["--type=v4-8", "--", "evaluate"]):
        log = finish(tpu_sh(cloud, "--zone=y", *action), status=1)[1]
        assert "PERMISSION_DENIED" in log and "may be billed" in log
    assert "create" not in calls(cloud)


def test_a_slice_whose_repair_failed_is_left_to_its_owner(cloud):
    (cloud / "slice.json").write_text(json.dumps({"state": "UNKNOWN", "type": "v4-8", "spot": False}))
    assert "n is UNKNOWN; start or delete it" in finish(tpu_sh(cloud, "--type=v4-8", "--", "evaluate"), status=2)[1]


@pytest.mark.parametrize(
    ("status", "state", "requeued"), [(75, "RUNNING", True), (75, "COMPLETING", False), (1, "RUNNING", False)]
)
def test_slurm_starts_each_task_and_requeues_only_a_preempted_job(cloud, status, state, requeued):
    write_script(
        cloud / "bin/scontrol", f'[[ $1 == show ]] && printf "first\\nsecond\\n" || echo "$@" >"{cloud}/calls"'
    )
    write_script(cloud / "bin/squeue", f"echo {state}")
    tasks = 'shift 2; for i in 0 1; do SLURM_NTASKS=2 SLURM_PROCID=$i "$@"; done'
    write_script(cloud / "bin/srun", f"[[ $1 == --kill-on-bad-exit=0 ]] || exit 137; {tasks}")
    python = write_script(
        cloud / "python", f'echo "$JAX_COORDINATOR_ADDRESS $JAX_PROCESS_ID/$JAX_NUM_PROCESSES $4"; exit {status}'
    )
    slurm = {"SLURM_SUBMIT_DIR": ROOT, "SLURM_JOB_NODELIST": "x", "SLURM_JOB_ID": 5, "FET_JAX_PYTHON": python}
    slurm["PATH"] = f"{cloud / 'bin'}:{os.environ['PATH']}"
    output, _ = finish(start("bash", ROOT / "launch/slurm.sbatch", "train", AWKWARD[1], env=slurm), status=status)
    assert output.splitlines() == [f"first:20005 {task}/2 {AWKWARD[1]}" for task in (0, 1)]
    assert calls(cloud) == (["requeue", "5"] if requeued else [])
