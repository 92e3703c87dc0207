listen:
  gateway: {address: 0.0.0.0:8080, max_connections: 2000}
  admin: {address: 0.0.0.0:9090, token: "${ADMIN_TOKEN}", max_connections: 200}
workers: 1
max_keys: 500000   # raise the pod's memory limit with this or max_connections
drain_delay: 5s    # for the pod to leave its Service
drain_timeout: 20s
log: {format: json}
trusted_proxies: [10.0.0.0/8]   # narrow this to your ingress controller's pods

store:
  url: redis://penstock-store:6379
  password: "${STORE_PASSWORD}"
data_dir: /var/lib/penstock   # what the store cannot take waits here

limits:
  per-ip: {rate: 10/s, capacity: 20, key: ip}
  # Every request touches this key, so each gateway takes quota ahead.
  site: {rate: 5000/s, key: global, lease: 100ms}
  # Better to refuse logins than to count them per gateway.
  login: {algorithm: sliding_log, rate: 5/min, key: "body:email", on_failure: deny}

upstreams:
  app: {url: "http://app:3000"}

routes:
  - {path: /login, methods: [POST], upstream: app, limits: [login, per-ip, site]}
  - {path: /, upstream: app, limits: [per-ip, site]}
