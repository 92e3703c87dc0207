# envoy -c envoy.yaml
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: app
                use_remote_address: true  # Adds the client to X-Forwarded-For.
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - {match: {prefix: /}, route: {cluster: app}}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      failure_mode_allow: false
                      # Add each header that a key or a condition reads: Envoy sends no others.
                      allowed_headers:
                        patterns: [{exact: x-forwarded-for}, {exact: x-api-key}, {exact: api-key},
                                   {exact: origin}, {exact: access-control-request-method}, {exact: x-request-id}]
                      http_service:
                        server_uri: {uri: "http://127.0.0.1:8081", cluster: penstock, timeout: 1s}
                        path_prefix: /v1/auth/envoy
                        authorization_response:
                          allowed_upstream_headers:
                            patterns: [{prefix: penstock-, ignore_case: true}]
                          allowed_client_headers_on_success:
                            patterns: [{prefix: ratelimit, ignore_case: true}, {exact: penstock-request-id, ignore_case: true}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
    - name: penstock
      load_assignment:
        cluster_name: penstock
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
