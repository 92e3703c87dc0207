# Request, token and dollar limits for each app that calls an LLM. Prices are built in: see `penstock prices`.
listen:
  # To serve other machines, use 0.0.0.0 and add `tls`.
  gateway: 127.0.0.1:8080
  # The console. Whoever has this token can change budgets.
  # Before you share or commit the file, move the token to a variable: token: "${ADMIN_TOKEN}"
  admin:
    address: 127.0.0.1:9090
    token: @NEW_TOKEN@

limits:
  rpm: {rate: 60/min}
  tpm: {rate: 200k/min, unit: tokens}
  # One call can pass this budget. With `hold: ceiling`, none can.
  budget: {algorithm: fixed_window, rate: 25/month, unit: usd}

# `penstock keys create NAME --plan small` adds an app. A plan can resize a limit.
plans:
  small: [rpm, tpm, budget]
  large: [{rpm: {rate: 600/min}}, {tpm: {rate: 2000k/min}}, {budget: {rate: 500/month}}]

# Only the server needs these keys. A provider whose key is not set answers 401.
upstreams:
  anthropic: {url: "https://api.anthropic.com", api: anthropic, api_key: "${ANTHROPIC_API_KEY:-not-set}"}
  openai: {url: "https://api.openai.com", api: openai, api_key: "${OPENAI_API_KEY:-not-set}"}
  gemini: {url: "https://generativelanguage.googleapis.com", api: gemini, api_key: "${GEMINI_API_KEY:-not-set}"}

# The first route that matches wins.
routes:
  - {path: /v1, auth: true, when: {model: "claude-*"}, upstream: anthropic}
  - {path: /v1, auth: true, upstream: openai}
  - {path: /v1beta, auth: true, upstream: gemini}
