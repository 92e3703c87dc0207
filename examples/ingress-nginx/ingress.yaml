# Has ingress-nginx ask Penstock about each request. Penstock's own config is in docs/recipes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: penstock-headers
  namespace: default
data:
  Penstock-Token: put-the-listeners-token-here
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: app
  namespace: default
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://penstock.default.svc.cluster.local:8081/v1/auth/ingress-nginx
    nginx.ingress.kubernetes.io/auth-proxy-set-headers: default/penstock-headers
spec:
  ingressClassName: nginx
  rules:
    - host: app.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: app, port: {number: 3000}}
