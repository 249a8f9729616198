apiVersion: apps/v1
kind: Deployment
metadata:
  name: unnamed
spec:
  template:
    spec:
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
        - name: workflows
          configMap: {name: crewline-workflows, optional: true}
