apiVersion: apps/v1
kind: Deployment
metadata:
  name: unnamed
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the pause before the stop, and the drain of 20 s.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/part-of: crewline}}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/part-of: crewline}}
      containers:
        - name: crewline
          image: crewline:0.1.0
          args: [serve, --listen, "0.0.0.0:7420", --health-port, "7421", --metrics-port, "9464"]
          envFrom:
            - configMapRef: {name: crewline-settings}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: health, containerPort: 7421}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 7421, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            grpc: {port: 7421, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 7421}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Until the pod has left its Service's endpoints.
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: 100m, memory: 192Mi, ephemeral-storage: 256Mi}
            limits: {memory: 1Gi, ephemeral-storage: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: identity, mountPath: /run/secrets/crewline, readOnly: true}
            - {name: home, mountPath: /var/lib/crewline}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: identity
          secret: {secretName: unnamed-identity, defaultMode: 288} # 0440
        - name: home
          emptyDir: {}
        - name: tmp
          emptyDir: {}
