# A Go service with a node inside: examples/billing. Change replicas freely, up to 64.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: billing
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: billing
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: billing}
subjects:
  - {kind: ServiceAccount, name: billing}
---
# For the service's own clients. The nodes need none: they dial each other's pods.
apiVersion: v1
kind: Service
metadata:
  name: billing
spec:
  selector: {app: billing}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: billing
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: billing}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 3
  # Time for a new pod to be admitted before an old one goes.
  minReadySeconds: 5
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing} # PEERLOCK_KUBERNETES selects this. No other pod may have it.
      # A service mesh must leave the nodes' port alone: they dial each other's pods, and have their own TLS.
      annotations:
        traffic.sidecar.istio.io/excludeInboundPorts: "7946"
        traffic.sidecar.istio.io/excludeOutboundPorts: "7946"
        config.linkerd.io/skip-inbound-ports: "7946"
        config.linkerd.io/skip-outbound-ports: "7946"
    spec:
      serviceAccountName: billing
      terminationGracePeriodSeconds: 30 # Closing takes up to three leases, and longer with many guests. With 0, the node refuses to take part.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: billing}
      containers:
        - name: billing
          image: registry.example.com/billing:1 # Yours.
          env:
            - {name: PEERLOCK_KUBERNETES, value: app=billing}
            - {name: PEERLOCK_LOG_LEVEL, value: info}
            - name: PEERLOCK_NAME # This is optional.
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PEERLOCK_SECRET
              valueFrom:
                secretKeyRef: {name: billing, key: secret}
            - {name: GOMEMLIMIT, value: 200MiB} # About 80% of the limit on memory below. Change them together.
          ports:
            - {name: http, containerPort: 8080}
            - {name: peerlock, containerPort: 7946, protocol: TCP} # Tells kubernetes.Pods which container runs the node.
            - {name: gossip, containerPort: 7946, protocol: UDP}
          # Neither probe waits for the lock. If old pods keep crashing, new pods cannot form a cluster until a
          # rollout has removed them, so that rollout must not wait for the cluster.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # No limit on CPU: a throttled node misses heartbeats.
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
