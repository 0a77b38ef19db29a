# docs/deployment.md says which secrets these need. scripts/kubernetes applies them to an API server, where no pod runs.
apiVersion: v1
kind: Service
metadata:
  name: flashsale
spec:
  selector: { app.kubernetes.io/name: flashsale }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: flashsale-peers
spec:
  clusterIP: None
  # Peers must reach a node before it is ready, and while it drains.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: flashsale }
  ports:
    - { name: peers, port: 7000, targetPort: peers }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flashsale
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: flashsale }
---
# A node keeps no data. It needs a stable name, for its certificate and to get the same segments back.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: flashsale
spec:
  replicas: 3
  serviceName: flashsale-peers
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: { app.kubernetes.io/name: flashsale }
  template:
    metadata:
      labels: { app.kubernetes.io/name: flashsale }
    spec:
      terminationGracePeriodSeconds: 45
      # The links of a service named flashsale would be FLASHSALE_ variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: flashsale }
      containers:
        - name: flashsale
          image: registry.example/flashsale:VERSION
          args: [serve]
          ports:
            - { name: http, containerPort: 8080 }
            - { name: peers, containerPort: 7000 }
          envFrom:
            - secretRef: { name: flashsale }
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: FLASHSALE_LISTEN, value: "0.0.0.0:8080" }
            - { name: FLASHSALE_LOG_FORMAT, value: json }
            - { name: FLASHSALE_DRAIN_TIME, value: 15s }
            - { name: FLASHSALE_ETCD, value: "etcd:2379" }
            - { name: FLASHSALE_CLUSTER_LISTEN, value: "0.0.0.0:7000" }
            - { name: FLASHSALE_CLUSTER_ADVERTISE, value: $(POD).flashsale-peers.$(NAMESPACE).svc }
            - { name: FLASHSALE_CLUSTER_CA, value: /etc/flashsale/cluster/ca.crt }
            - { name: FLASHSALE_CLUSTER_CERT, value: /etc/flashsale/cluster/tls.crt }
            - { name: FLASHSALE_CLUSTER_KEY, value: /etc/flashsale/cluster/tls.key }
          volumeMounts:
            # With a subPath, a renewed certificate would never arrive.
            - { name: cluster, mountPath: /etc/flashsale/cluster, readOnly: true }
            # Without it, the audit of a large sale stays in memory.
            - { name: temporary, mountPath: /tmp }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          # Not /readyz: restarting a node does nothing for a store that is down.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: cluster
          secret: { secretName: flashsale-cluster, defaultMode: 0440 }
        - { name: temporary, emptyDir: {} }
