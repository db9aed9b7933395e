# An ordinary plan. Its agents are the shell scripts in todo/agents/, so it needs no key.
# To use a real agent, put claude, codex or gemini after each `agent:`.
title: Finish and search to-dos
repo: todo

agents:
  builder:
    command: sh agents/builder.sh
    env: &pace { PAUSE: "0.3" } # seconds that a step takes, so that you can watch
  correctness: { command: sh agents/reviewer.sh correctness, env: *pace }
  style: { command: sh agents/reviewer.sh style, env: *pace }
  arbiter: { command: sh agents/arbiter.sh, env: *pace }

agent: builder
checks: [sh test.sh]
review:
  evaluators:
    - { name: correctness, agent: correctness }
    - { name: style, agent: style, prompt: Does it read like the rest of the project? }
  arbiter: { agent: arbiter }

tasks:
  - key: commands
    title: Add the commands
    tasks:
      - key: done
        title: Add `todo done N`
        prompt: Add `todo done N`, which ticks off item N. Test it, and note it in CHANGELOG.md.
      - key: search
        title: Add `todo search TEXT`
        prompt: Add `todo search TEXT`, which lists the items that contain TEXT. Test it, and note it in CHANGELOG.md.

  - key: docs
    needs: [commands]
    title: Update the README
    prompt: List every command in README.md.
