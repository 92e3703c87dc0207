# Has Istio's ingress gateway charge each request to the limit per-ip. Penstock's own config is in docs/recipes.md.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: penstock
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ratelimit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: penstock
            timeout: 0.25s
            rate_limit_service:
              transport_api_version: V3
              grpc_service:
                envoy_grpc:
                  cluster_name: outbound|8081||penstock.default.svc.cluster.local
                  authority: penstock.default.svc.cluster.local
                initial_metadata:
                  - {key: penstock-token, value: put-the-listeners-token-here}
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          rate_limits:
            - actions:
                - generic_key: {descriptor_key: limit, descriptor_value: per-ip}
                - remote_address: {}
