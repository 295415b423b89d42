#!/bin/sh
# A whole study in the shell: simulate two groups, separate, check, test and export.
set -eu

jbss hybrid -o study --model bold -k 20 -n 4 --voxel-size 8 --volumes 80 --group-effect 5

find study/subjects -name '*.nii.gz' | sort |
  jbss run --files-from - --truth study/truth.h5 -o study_result --json |
  python -c 'import json, sys; print("map correlation", json.load(sys.stdin)["map_correlation"])'

jbss stability study_result --splits 3
jbss stats study_result --participants study/participants.tsv --contrast group -o study_stats
jbss export study_result fsl -o study.ica
