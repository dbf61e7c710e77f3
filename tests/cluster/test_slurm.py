"""A real Slurm, on loopback."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

import ridgesim
from ridgesim.cluster import options
from ridgesim.cluster.script import Scripts
from ridgesim.store.folder import Folder
from tests.helpers import (
    LONG,
    OWN_CONFIG,
    OWN_KINDS,
    SMALL,
    parts,
    same_rows,
    wait_for,
    write_config,
)

OUT = 'it\'s "my" $HOME %j `out`'
CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.sock,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=400
KillWait=5
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
PartitionName=quiet Nodes=ALL Hidden=YES
"""


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        refuse = pytest.fail if os.environ.get("RIDGESIM_REQUIRE_SLURM") else pytest.skip
        refuse("the Slurm tests need root, and slurmctld, slurmd, slurm-client and munge")
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
        Path(home, "slurm.conf").write_text(
            CONF.format(host=host, ports=ports, home=home, user=getpass.getuser())
        )
        monkeypatch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        call("mungekey", "-c", "-k", f"{home}/key")
        files = [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        daemons = [
            subprocess.Popen(["munged", "-F", "-f", f"--socket={home}/munge.sock", *files], **quiet)
        ]
        try:
            wait_for(Path(home, "munge.sock").exists)
            daemons += [subprocess.Popen([name, "-D"], **quiet) for name in ("slurmctld", "slurmd")]
            wait_for(lambda: call("sinfo", "-h", "-o", "%T") == "idle")
            yield
            call("scancel", "--me")
            drain()
        finally:
            for daemon in reversed(daemons):
                daemon.kill()
                daemon.wait()


def drain():
    wait_for(lambda: not call("squeue", "-h", "--all"), 150)


@pytest.mark.validation
def test_an_array_runs_the_config_as_it_was_when_submitted(slurm, cli, monkeypatch):
    Path("e.txt").write_text("\n".join(str(1 / k) for k in range(1, 200)))
    config = SMALL | {"spectrum": {"kind": "eigenvalues", "file": "e.txt"}}
    large = {"n": 1e6, "spectrum": SMALL["spectrum"], "lambda": 0.01}
    config["cases"] = [{}, large, large | {"noise": "sampled"}]
    expected, comment = ridgesim.sweep(config).trials, 'a "b" $c \\ #d'
    # As inside salloc, and with defaults from a login script.
    inherited = {"SLURM_MEM_PER_CPU": "1", "SBATCH_TIMELIMIT": "5", "SBATCH_PARTITION": "quiet"}
    inherited |= {"SBATCH_ACCOUNT": "other", "SBATCH_MEM_PER_NODE": "1", "SBATCH_ARRAY_INX": "0-8"}
    for name, value in inherited.items():
        monkeypatch.setenv(name, value)
    given = ("--partition=main", "--account=lab", "--time=10:30", "--memory=500M", "--cpus=1")
    arguments = ("submit", write_config(config), "--shards=3", "--throttle=2", "--out", OUT, *given)
    assert "shards: 0-2" in cli(*arguments, "--sbatch=--hold", f"--sbatch=--comment={comment}")
    assert set(call("squeue", "-h", "-o", "%k|%l|%P|%a|%m").splitlines()) == {
        f"{comment}|11:00|main|lab|500M"
    }
    assert "Submitted" not in cli(*arguments)
    assert "Slurm has 4" in cli("status", OUT)
    write_config(config, seed=5)
    Path("e.txt").unlink()
    call("scontrol", "release", ",".join(call("squeue", "-h", "-o", "%F").split()))
    drain()
    same_rows(ridgesim.load(OUT).trials, expected)


@pytest.mark.validation
def test_jobs_import_the_users_file_as_it_was_when_submitted(slurm, cli):
    Path("mine.py").write_text(OWN_KINDS)
    Path("width.txt").write_text("6")
    given = (write_config(OWN_CONFIG), "--import", "mine.py")
    cli("run", *given, "--out", "here")
    cli("submit", *given, "--shards=2", "--out", OUT, "--memory=900M", "--sbatch=--hold")
    Path("mine.py").write_text("raise SystemExit")
    call("scontrol", "release", ",".join(call("squeue", "-h", "-o", "%F").split()))
    drain()
    same_rows(ridgesim.load(OUT).trials, ridgesim.load("here").trials)


@pytest.mark.validation
def test_a_requeue_a_cancel_and_a_second_submit(slurm, cli):
    config = LONG | {"trials": 1000}
    arguments = ("submit", write_config(config), "--shards=3", "--throttle=1", "--out", "out")
    cli(*arguments)
    array = min(call("squeue", "-h", "-o", "%F").split(), key=int)
    call("scancel", f"{array}_1")
    wait_for(lambda: parts("out"))
    # A stopped process sees no signal, like one in a long LAPACK call.
    [shard] = [
        p
        for p in psutil.process_iter(["cmdline"])
        if "0/3" in (p.info["cmdline"] or []) and str(Path("out").resolve()) in p.info["cmdline"]
    ]
    shard.suspend()
    call("scancel", "--batch", "--signal=USR1", f"{array}_0")  # The warning of the time limit.
    wait_for(lambda: call("squeue", "-h", "-j", f"{array}_0", "-o", "%T") != "RUNNING")
    assert "Slurm has 3" in cli("status", "out")
    drain()
    log = Path(f"out/_ridgesim/logs/{array}_0.log").read_text()
    assert "requeueing" in log
    assert "Shard 0/3 is done" in log
    assert "Missing shards: 1 (of 3)" in cli("status", "out")
    assert "for shards: 1." in cli(*arguments)
    drain()
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(config, jobs=1).trials)


@pytest.mark.validation
def test_a_job_that_starts_late_does_not_undo_a_newer_config(slurm, cli):
    cli("submit", write_config(), "--shards=1", "--sbatch=--hold")
    held = call("squeue", "-h", "-o", "%F").split()
    assert f"scancel {' '.join(sorted(held))}" in cli("submit", write_config(tau=2), "--shards=1")
    wait_for(Path("results/study/ratio.pdf").exists)
    call("scontrol", "release", ",".join(held))
    drain()
    assert set(ridgesim.load("results/study").summary.tau) == {2}


def test_the_script_is_the_recorded_one(monkeypatch):
    monkeypatch.setattr("sys.executable", "/opt/my env/python")
    given = dict(map(options.parse, ["time=1:00:00", "--comment two words", "--exclusive"]))
    script = Scripts("job", Folder("/a b/5% $x"), 9, given, 4).array([0, 1, 2, 7])
    assert script.text == (Path(__file__).parent / "array.sh").read_text()


@pytest.mark.validation
def test_live_jobs_are_found_whatever_their_name_and_partition(slurm, cli, monkeypatch):
    call("sbatch", "--hold", "--job-name=", "--wrap=true")
    arguments = ("submit", write_config(), "--shards=2", "--partition=quiet", "--sbatch=--hold")
    with monkeypatch.context() as patch:
        patch.setenv("SQUEUE_PARTITION", "main")
        cli(*arguments, "--sbatch=--job-name=my | own")
        assert "Slurm has 3" in cli("status", "results/study")
        assert "Submitted" not in cli(*arguments)
    assert "no job id" in cli(
        "submit", write_config(seed=1), "--shards=1", "--sbatch=--test", status=1
    )


def test_jobs_are_looked_for_on_the_cluster_that_took_them(cli, monkeypatch):
    """Several clusters need an accounting database, so these two programs stand for Slurm's."""
    programs = {
        "sbatch": 'echo "$@" >> calls; echo "$(wc -l < calls);far"',
        "squeue": 'case "$*" in *--clusters=far*) printf "CLUSTER: far\\n1|0|PENDING|x\\n";; esac',
    }
    for name, line in programs.items():
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    cli("submit", write_config(), "--shards=1", "--sbatch=clusters=near,far", "--sbatch=job-name=x")
    assert "--clusters=far" in Path("calls").read_text().splitlines()[1]
    assert "Slurm has 1 job" in cli("status", "results/study")


def test_the_merge_asks_for_the_memory_that_it_needs(cli):
    scripts = cli("submit", write_config(trials=1e7), "--shards=2", "--memory=1G", "--dry-run")
    shards, merge = re.findall(r"--mem=(.*)", scripts)
    assert shards == "1G"
    assert int(merge.removesuffix("M")) * 2**20 > 8e7 * 3 * 8, "three values a row must fit"


def test_a_dry_run_writes_nothing_and_options_stay_on_their_line(cli):
    assert "--array=0-1" in cli("submit", write_config(), "--shards=2", "--dry-run")
    assert "line break" in cli("submit", write_config(), "--shards=2", "--account=a\nb", status=2)
    assert "210 MB" in cli("submit", write_config(n=4000), "--shards=2", "--mem=200M", status=2)
    for memory in ("--memory=16", "--sbatch=--mem=16", "--sbatch=--mem-per-cpu=16"):
        assert "17 MB is available" in cli("submit", write_config(), "--shards=2", memory, status=2)
    assert "--dry-run" in cli(
        "submit", "study.yaml", "--shards=2", "--sbatch=--test-only", status=2
    )
    assert not Path("results").exists()
