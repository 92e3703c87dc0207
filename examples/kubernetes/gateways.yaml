apiVersion: apps/v1
kind: Deployment
metadata:
  name: penstock
spec:
  replicas: 3
  selector:
    matchLabels: {app: penstock}
  template:
    metadata:
      labels: {app: penstock}
    spec:
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: penstock}
      containers:
        - name: penstock
          image: penstock
          command: [penstock, serve, --config, /etc/penstock/penstock.yaml]
          envFrom:
            - secretRef: {name: penstock}
          ports:
            - {name: gateway, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 2Gi}   # every bound reached at once
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: config, mountPath: /etc/penstock, readOnly: true}
            - {name: data, mountPath: /var/lib/penstock}
      volumes:
        - name: config
          configMap: {name: penstock}
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: penstock
spec:
  selector: {app: penstock}
  ports:
    - {name: http, port: 80, targetPort: gateway}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: penstock
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: penstock}
