#!/bin/sh
#SBATCH --job-name=job
#SBATCH --array=0-2,7%4
#SBATCH --output="/a b/5%%/%A_%a.log"
#SBATCH --signal=B:USR1@30
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --time=1:00:00
#SBATCH --comment="two words"
#SBATCH --exclusive
trap '' USR1  # Until Python is ready for the warning of the time limit.
exec '/opt/my env/python' -m ridgesim run '/a b/run.json' --out '/a b/$x' --shard "$SLURM_ARRAY_TASK_ID/9"
