# Claude Code, Codex and Gemini CLI, on $50 a month for each developer. Prices are built in: see `penstock prices`.
listen:
  # To serve other machines, use 0.0.0.0 and add `tls`.
  gateway: 127.0.0.1:8080
  # The console. Whoever has this token can change budgets, so keep this file from agents.
  # Before you share or commit the file, move the token to a variable: token: "${ADMIN_TOKEN}"
  admin:
    address: 127.0.0.1:9090
    token: @NEW_TOKEN@

limits:
  monthly: {algorithm: fixed_window, rate: 50/month, unit: usd}
  # For a budget that everyone shares as well, add this limit and name it in the plan:
  # team: {algorithm: fixed_window, rate: 1500/month, unit: usd, key: global}

# `penstock keys create NAME --plan developer` adds a developer.
plans:
  developer: [monthly]

# Only the server needs these keys. A provider whose key is not set answers 401.
upstreams:
  anthropic: {url: "https://api.anthropic.com", api: anthropic, api_key: "${ANTHROPIC_API_KEY:-not-set}"}
  openai: {url: "https://api.openai.com", api: openai, api_key: "${OPENAI_API_KEY:-not-set}"}
  gemini: {url: "https://generativelanguage.googleapis.com", api: gemini, api_key: "${GEMINI_API_KEY:-not-set}"}

# The first route that matches wins. To keep a model out, put a route like this one first:
#   - {auth: true, when: {model: "claude-fable-*"}, deny: true}
routes:
  - {path: /v1, auth: true, when: {model: "claude-*"}, upstream: anthropic}
  - {path: /v1, auth: true, upstream: openai}
  - {path: /v1beta, auth: true, upstream: gemini}
