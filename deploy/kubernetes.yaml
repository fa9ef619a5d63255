# Three peerlock agents. kustomization.yaml adds their Secret.
apiVersion: v1
kind: Service
metadata:
  name: peerlock
  labels:
    app.kubernetes.io/name: peerlock
spec:
  clusterIP: None
  # No node is ready until they have met, and they meet through this name.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: peerlock
  ports:
    - {name: peerlock, port: 7946, protocol: TCP}
    - {name: gossip, port: 7946, protocol: UDP}
    - {name: http, port: 7947, protocol: TCP}
---
# For the command: it leads only to nodes that can grant.
apiVersion: v1
kind: Service
metadata:
  name: peerlock-ready
  labels:
    app.kubernetes.io/name: peerlock
spec:
  selector:
    app.kubernetes.io/name: peerlock
  ports:
    - {name: peerlock, port: 7946, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: peerlock
  labels:
    app.kubernetes.io/name: peerlock
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: peerlock
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: peerlock
  labels:
    app.kubernetes.io/name: peerlock
spec:
  serviceName: peerlock
  replicas: 3
  # In order, the first pod would wait for ever to be ready, and the others for the first.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: peerlock
  template:
    metadata:
      labels:
        app.kubernetes.io/name: peerlock
      # A service mesh must leave the nodes' port alone: they dial each other's pods, and have their own TLS.
      annotations:
        traffic.sidecar.istio.io/excludeInboundPorts: "7946"
        traffic.sidecar.istio.io/excludeOutboundPorts: "7946"
        config.linkerd.io/skip-inbound-ports: "7946"
        config.linkerd.io/skip-outbound-ports: "7946"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Closing takes up to three leases.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: peerlock
      containers:
        - name: agent
          image: registry.example.com/peerlock:1 # Yours, built from the Dockerfile.
          args: [agent]
          env:
            - name: PEERLOCK_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PEERLOCK_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: PEERLOCK_BIND, value: ":7946"}
            - {name: PEERLOCK_HTTP, value: ":7947"}
            - {name: PEERLOCK_JOIN, value: peerlock}
            - {name: PEERLOCK_EXPECT, value: "3"}
            - {name: PEERLOCK_DATA_DIR, value: /var/lib/peerlock/node}
            - {name: PEERLOCK_SECRET_FILE, value: /etc/peerlock/secret}
            - {name: GOMEMLIMIT, value: 200MiB} # About 80% of the limit on memory below. Change them together.
          ports:
            - {name: peerlock, containerPort: 7946, protocol: TCP}
            - {name: gossip, containerPort: 7946, protocol: UDP}
            - {name: http, containerPort: 7947, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # Not /readyz: restarting a node that has no quorum does not bring one back.
          livenessProbe:
            httpGet: {path: /livez, port: http}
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
          volumeMounts:
            - {name: data, mountPath: /var/lib/peerlock}
            - {name: secret, mountPath: /etc/peerlock, readOnly: true}
      volumes:
        - name: secret
          secret:
            secretName: peerlock
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
