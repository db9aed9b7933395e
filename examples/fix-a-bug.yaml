# One task, checked and reviewed. Copy this file to the top of your repository.
repo: .
prompt: |
  `parse_range("5-")` panics. Make it return an error that names the missing bound,
  and add a test that fails without the fix.
checks:
  - cargo test
  - cargo clippy --all-targets -- -D warnings
review: light
budget: { usd: 5 }
