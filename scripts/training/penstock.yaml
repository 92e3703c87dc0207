# What scripts/training/run serves. The addresses are those of the demo's stand-ins.
listen: {gateway: "127.0.0.1:0", api: "127.0.0.1:0", resp: "127.0.0.1:0", admin: "127.0.0.1:0"}
workers: 1
limits:
  per-ip:  {rate: 100000/s, key: ip}
  per-key: {rate: 50000/s, key: "header:X-Api-Key"}
  tight:   {rate: 3/min, key: "header:X-Api-Key"}
  daily:   {algorithm: fixed_window, rate: 1000000/day, key: "query:user"}
  recent:  {algorithm: sliding_log, rate: 20/min, key: "query:user"}
  smooth:  {algorithm: sliding_counter, rate: 100000/min, key: "query:user"}
  slots:   {algorithm: concurrency, capacity: 1000, key: global}
  rpm:     {rate: 1000000/min}
  tpm:     {rate: 100000k/min, unit: tokens}
  budget:  {algorithm: fixed_window, rate: 1000/month, unit: usd}
  team:    {algorithm: fixed_window, rate: 1000/month, unit: usd, key: team}
plans:
  paid: [rpm, tpm, budget, team]
teams: {search: {}}
usage: {tags: {project: "header:X-Project", user: user}}
tenants:
  acme: {plan: paid, team: search, keys: [training-key-acme]}
upstreams:
  api: {url: "${API}"}
  llm: {url: "${LLM}", api: openai, api_key: stand-in-provider-key}
models:
  "gpt-4.1*": {input: 2, output: 8, max_output: 1000}
routes:
  - {path: /v1, auth: true, upstream: llm}
  - {path: /tight, upstream: api, limits: [tight]}
  - {path: /several, upstream: api, limits: [per-ip, daily, recent, smooth, slots]}
  - {path: /, upstream: api, limits: [per-key]}
