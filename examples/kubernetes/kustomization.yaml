# Three gateways that share their limits through one Valkey. Name your image below, and then:
#
#   kubectl create secret generic penstock \
#     --from-literal=STORE_PASSWORD="$(openssl rand -hex 24)" --from-literal=ADMIN_TOKEN="$(openssl rand -hex 24)"
#   kubectl apply -k examples/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateways.yaml, store.yaml]
configMapGenerator:
  - name: penstock
    files: [penstock.yaml]
images:
  - {name: penstock, newName: registry.example.com/penstock, newTag: 0.2.0}
