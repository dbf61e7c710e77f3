"""Slurm job arrays, through plain `sbatch`. Completion is judged by the files, never by Slurm."""
