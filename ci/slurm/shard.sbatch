#!/usr/bin/env bash
# One task of the array that ci/slurm/submit starts: HLOV OUT SHARDS [FLAG...].
#SBATCH --job-name=hlov-fuzz
#SBATCH --requeue
status=0
"$1" fuzz --shard "$SLURM_ARRAY_TASK_ID/$3" --out "$2/shard-$SLURM_ARRAY_TASK_ID" \
  --jobs "${SLURM_CPUS_ON_NODE:-1}" "${@:4}" || status=$?
# Findings are for the merge to report. Anything else is a failed job.
exit $((status == 1 ? 0 : status))
