apiVersion: apps/v1
kind: Deployment
metadata:
  name: unnamed
spec:
  template:
    spec:
      initContainers:
        # Joins the files of crewline-agents, so that an overlay adds an agent without copying the others.
        - name: configure
          image: crewline:0.1.0
          command: [sh, -c, "awk 1 /etc/crewline/*.toml > /var/lib/crewline/crewline.toml"]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: agents, mountPath: /etc/crewline, readOnly: true}
            - {name: home, mountPath: /var/lib/crewline}
      containers:
        - name: crewline
          env:
            - {name: CREWLINE_TOKEN_FILE, value: /run/secrets/crewline/token}
            - {name: CREWLINE_TOKENS_FILE, value: /run/secrets/crewline/tokens.toml}
            - name: CREWLINE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: crewline-database, key: url}}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            # Reading back a run of the largest size takes 1.9 GB.
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: workflows, mountPath: /var/lib/crewline/workflows, readOnly: true}
      volumes:
        - name: agents
          configMap: {name: crewline-agents}
        - name: workflows
          configMap: {name: crewline-workflows, optional: true}
