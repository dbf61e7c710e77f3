#!/bin/sh
#SBATCH --job-name=job
#SBATCH --output="/a b/5%% $x/_ridgesim/logs/%A_%a.log"
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --array=0-2,7%4
#SBATCH --signal=B:USR1@30
#SBATCH --time=1:00:00
#SBATCH --comment="two words"
#SBATCH --exclusive
task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
logs=\
'/a b/5% $x/_ridgesim/logs'
export RIDGESIM_SAVED="$logs/.$task.saved"
rm -f "$RIDGESIM_SAVED"
requeue() {
  if [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ] || [ -e "$RIDGESIM_SAVED" ]; then
    echo "The time limit is near: requeueing."
    scontrol requeue "$task"
  fi
}
trap '' USR1
'/opt/my env/python' -m ridgesim run '/a b/5% $x/_ridgesim/job.run.json' --out \
'/a b/5% $x' --shard "$SLURM_ARRAY_TASK_ID/9" &
shard=$!
trap requeue USR1
while wait $shard; status=$?; kill -0 $shard 2>/dev/null; do :; done
exit $status
