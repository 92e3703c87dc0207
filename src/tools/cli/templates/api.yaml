# Limits in front of an HTTP service: by address for visitors, and by plan for clients that have a key.
listen:
  # To serve other machines, use 0.0.0.0 and add `tls`.
  gateway: 127.0.0.1:8080
  # The console. Whoever has this token can make keys.
  # Before you share or commit the file, move the token to a variable: token: "${ADMIN_TOKEN}"
  admin:
    address: 127.0.0.1:9090
    token: @NEW_TOKEN@

# Behind a load balancer, name it, so that limits count its clients' addresses and not its own:
# trusted_proxies: [10.0.0.0/8]

limits:
  per-ip: {rate: 10/s, capacity: 50, key: ip}
  # Only failed sign-ins count.
  login: {algorithm: sliding_log, rate: 10/15min, key: ip, count: {status: [401, 403]}}
  calls: {rate: 60/min}
  daily: {algorithm: fixed_window, rate: 1000/day}

# `penstock keys create NAME --plan free` adds a client. A plan can resize a limit.
plans:
  free: [calls, daily]
  pro: [{calls: {rate: 600/min}}, {daily: {rate: 100k/day}}]

upstreams:
  app: {url: "http://127.0.0.1:3000"}

# The first route that matches wins. `auth: true` asks for a key, and applies its plan.
routes:
  - {path: /api, auth: true, upstream: app}
  - {path: /login, methods: [POST], upstream: app, limits: [login, per-ip]}
  - {path: /, upstream: app, limits: [per-ip]}
