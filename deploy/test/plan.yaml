# A run of deploy/cluster-test, which adds the tasks. Those named held… wait until it opens the gate.
title: Cluster test
repo: git://git/project
agent: scripted
checks: [ls *.starts]
review: { evaluators: [{ name: reader, prompt: Approve. }] }
agents:
  scripted:
    env: { KEY: { secret: key } }
    command: |
      set -eu
      test "$KEY" = a-key-of-the-team
      step=$RETAKE_PHASE-$(echo "$RETAKE_TASK" | tr . _)
      start=$RETAKE_JOB-$(cat /proc/sys/kernel/random/uuid)
      # The work: a line for each start, so what lands shows which starts' work was kept.
      echo "$start" >>"$step.starts"
      git push -q git://git/ledger "$RETAKE_BASE:refs/starts/$RETAKE_RUN/$step/$POD_UID/$start"

      if [ "$RETAKE_PHASE" = evaluate ]; then exec retake report verdict approve; fi
      case $RETAKE_TASK in
        held*) until git ls-remote --exit-code git://git/ledger refs/gate; do sleep 3; done ;;
        *) sleep 2 ;;
      esac
