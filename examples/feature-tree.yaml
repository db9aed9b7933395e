# A feature as a tree. Tasks run side by side unless one needs another.
# Copy this file to the top of your repository.
title: Export orders as CSV
repo: .
labels: { team: billing }
setup: npm ci
checks: [npm run lint, npm test]
review: light
budget: { usd: 40 }

tasks:
  - key: api
    title: Serve the export
    review: standard
    tasks:
      - key: writer
        prompt: Add a streaming CSV writer for orders. Quote fields as RFC 4180 says.
      - key: route
        needs: [writer]
        prompt: Add `GET /orders.csv`, with the filters and permissions of `GET /orders`.

  - key: button
    needs: [api]
    prompt: Add an "Export" button to the orders page. It keeps the page's filters.

  - key: manual
    needs: [api]
    prompt: Describe `GET /orders.csv` in the API reference.
    checks: [npm run lint]
    review: none
