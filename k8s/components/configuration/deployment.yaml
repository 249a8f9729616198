apiVersion: apps/v1
kind: Deployment
metadata:
  name: unnamed
spec:
  template:
    spec:
      initContainers:
        # Joins the files of crewline-agents, so that an overlay adds an agent or a hook without copying the others.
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
      volumes:
        - name: agents
          configMap: {name: crewline-agents}
