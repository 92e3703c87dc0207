// Penstock, nginx and HAProxy, each limiting requests by their `X-Key` header.
import { nginxUpstream, startHaproxy, startNginx, startPenstock } from '../harness/index.mjs';

/** @typedef {import('../harness/index.mjs').Scope} Scope */
/** @typedef {{ url: string, port: number }} Upstream */
/** @typedef {{ cores?: string, workers?: number }} Placement */

export const roomy = {
  penstock: { rate: '1000000/s' },
  nginx: ['1000000r/s', 'burst=1000000 nodelay'],
  haproxy: 1e9,
};
export const spent = { penstock: { rate: '1/min' }, nginx: ['1r/m', ''], haproxy: 1 };

/**
 * @param {Scope} scope
 * @param {{ url: string, limits?: object }} upstream
 * @param {object[]} rules
 * @param {Placement} placement
 */
export function penstockWith(scope, upstream, rules, placement = {}) {
  const limits = Object.fromEntries(rules.map((rule, i) => [`limit-${i}`, { key: 'header:X-Key', ...rule }]));
  const config = {
    listen: { gateway: '127.0.0.1:0' },
    workers: placement.workers ?? 1,
    limits,
    upstreams: { app: { url: upstream.url, limits: upstream.limits } },
    routes: [{ path: '/', upstream: 'app', limits: Object.keys(limits) }],
  };
  return startPenstock(scope, config, placement);
}

/**
 * @param {Scope} scope
 * @param {Upstream} upstream
 * @param {string[][]} rules Each has a zone's rate and the options of its `limit_req`.
 * @param {Placement} placement
 */
export function nginxWith(scope, upstream, rules, placement = {}) {
  /** @param {number} port */
  const http = (port) => `
    ${nginxUpstream(upstream)}
    ${rules.map(([rate], i) => `limit_req_zone $http_x_key zone=z${i}:16m rate=${rate};`).join('\n')}
    limit_req_status 429;
    server {
      listen 127.0.0.1:${port} reuseport;
      ${rules.map(([, options], i) => `limit_req zone=z${i} ${options};`).join('\n')}
      location / { proxy_pass http://app; }
      location /large {
        proxy_pass http://app;
        proxy_request_buffering off;
        client_body_buffer_size 256k;
      }
      location /files/ { proxy_pass http://app; proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k; }
    }`;
  return startNginx(scope, http, placement);
}

/**
 * @param {Scope} scope
 * @param {Upstream} upstream
 * @param {number} perMinute
 */
export function haproxyWith(scope, upstream, perMinute) {
  return startHaproxy(
    scope,
    (port) => `
    listen limited
      bind 127.0.0.1:${port}
      stick-table type string len 32 size 100k expire 10m store http_req_rate(60s)
      http-request track-sc0 req.hdr(x-key)
      http-request return status 429 if { sc_http_req_rate(0) gt ${perMinute} }
      server app 127.0.0.1:${upstream.port}`,
  );
}
