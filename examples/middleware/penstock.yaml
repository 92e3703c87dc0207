# What the applications in this folder ask.
listen:
  api: 127.0.0.1:8081

limits:
  per-ip: {rate: 10/s, capacity: 20, key: ip}
