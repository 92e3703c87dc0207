# traefik --entryPoints.web.address=127.0.0.1:8080 --providers.file.filename=traefik.yaml
http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [add-token, penstock, remove-token]
      service: app
  middlewares:
    # Traefik cannot put a header on the check alone, so the token is taken off before the application.
    add-token:
      headers:
        customRequestHeaders:
          Penstock-Token: '{{ env "PENSTOCK_TOKEN" }}'
    remove-token:
      headers:
        customRequestHeaders:
          Penstock-Token: ""
    penstock:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/auth
        trustForwardHeader: false
        authResponseHeaders: [Penstock-Request-Id, Penstock-Tenant, Penstock-Plan, Penstock-Team]
  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
