# Claude Code splits the work and builds it, Codex reviews it, and you approve the split and the result.
# Copy this file to the top of your repository.
title: Replace requests with httpx
repo: .
agents:
  builder: { kind: claude, model: opus }
agent: builder

prompt: |
  Replace `requests` with `httpx`, one package at a time. Timeouts, retries and
  redirects must behave as before. Remove the dependency last.
split: true
approve_subtasks: true
approval: true

setup: uv sync
checks: [uv run pytest]
review:
  evaluators:
    - { name: correctness, agent: codex }
    - name: redirects
      agent: codex
      prompt: httpx follows no redirects by default. Find every call that relied on them.
  arbiter: { agent: builder }
max_attempts: 4
budget: { usd: 60, jobs: 150 }
