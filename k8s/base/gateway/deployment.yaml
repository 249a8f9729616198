apiVersion: apps/v1
kind: Deployment
metadata:
  name: unnamed
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: crewline
          env:
            - {name: CREWLINE_ADDRESS, value: "orchestrator:7420"}
            # Browsers and the senders of webhooks have no certificate to show.
            - {name: CREWLINE_TLS_CLIENT_CA, value: ""}
            # The orchestrator is shown these, even if an overlay gives browsers another CREWLINE_TLS_CERT.
            - {name: CREWLINE_TLS_CLIENT_CERT, value: /run/secrets/crewline/tls.crt}
            - {name: CREWLINE_TLS_CLIENT_KEY, value: /run/secrets/crewline/tls.key}
          volumeMounts:
            - {name: hooks, mountPath: /run/secrets/hooks, readOnly: true}
      volumes:
        - name: hooks
          secret: {secretName: crewline-hooks, optional: true, defaultMode: 288} # 0440
