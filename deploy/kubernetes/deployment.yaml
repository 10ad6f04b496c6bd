apiVersion: apps/v1
kind: Deployment
metadata: {name: remit}
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: remit}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: remit}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service would put REMIT_* variables into the container.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: remit}
      initContainers:
        # Only this container gets the role that owns the tables.
        - name: migrate
          image: remit
          args: [migrate, --serving-role, remit_serve]
          env:
            - name: REMIT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: remit-database, key: owner-url}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: remit
          image: remit
          args: [serve]
          env:
            - name: REMIT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: remit-database, key: serving-url}
            - {name: REMIT_KEY_FILE, value: /etc/remit/key/remit.key}
            - {name: REMIT_TLS_CERT, value: /etc/remit/tls/tls.crt}
            - {name: REMIT_TLS_KEY, value: /etc/remit/tls/tls.key}
            - {name: REMIT_ALLOW_DIR, value: /etc/remit/targets}
            - {name: REMIT_GRPC_ADDR, value: ":7400"}
            - {name: REMIT_HTTP_ADDR, value: ":7401"}
            - {name: REMIT_METRICS_ADDR, value: ":7402"}
            - {name: REMIT_PUBLIC_URL, value: "https://remit.example.com"}
            - {name: GOMEMLIMIT, value: 900MiB} # a ceiling: a replica keeps under 700 MiB by itself
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: https, containerPort: 7401}
            - {name: metrics, containerPort: 7402}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          # Liveness leaves the database out: a restart would not mend it, and would lose replies in hand.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /etc/remit/key, readOnly: true}
            - {name: tls, mountPath: /etc/remit/tls, readOnly: true}
            - {name: targets, mountPath: /etc/remit/targets, readOnly: true}
      volumes:
        - {name: key, secret: {secretName: remit-key, defaultMode: 288}}
        - {name: tls, secret: {secretName: remit-tls, defaultMode: 288}}
        - {name: targets, secret: {secretName: remit-targets, defaultMode: 288}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: remit}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: remit}
