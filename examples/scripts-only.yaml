# Shell commands as agents: this needs no key and no repository.
title: Count words and lines
agents:
  words: { command: 'retake report summary "$(wc -w) words"' }
  lines: { command: 'retake report summary "$(wc -l) lines"' }
  second-look:
    command: |
      if [ "$RETAKE_ATTEMPT" = 1 ]; then
        retake report verdict reject --finding "Count them again."
      else
        retake report verdict approve
      fi
timeout: 1m

tasks:
  - key: words
    agent: words
    prompt: An agent reads its prompt from standard input.
  - key: lines
    agent: lines
    needs: [words]
    prompt: This task is rejected once, and its fix attempt is approved.
    review:
      evaluators:
        - { name: recount, agent: second-look }
