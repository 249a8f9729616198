# The whole suite on one machine: `docker compose up --build --detach`. See docs/operate/operations.md.
name: crewline

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-after-secrets: &after-secrets
  secrets: {condition: service_completed_successfully}

x-tls: &tls
  CREWLINE_TLS_CERT: /run/secrets/crewline/tls.crt
  CREWLINE_TLS_KEY: /run/secrets/crewline/tls.key
  CREWLINE_TLS_CA: /run/secrets/crewline/ca.crt
  CREWLINE_TLS_CLIENT_CA: /run/secrets/crewline/ca.crt

x-service: &service
  <<: *confined
  image: crewline:0.1.0
  # `secrets` builds it.
  pull_policy: never
  # Longer than the drain, which is 20 s.
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, python, -m, crewline.deployment.probe, "127.0.0.1:7421"]
    interval: 15s
    timeout: 10s
    start_period: 120s

# /tmp is a volume, because Docker's tmpfs is memory and runs no programs.
x-agent: &agent
  <<: *service
  depends_on: *after-secrets
  pids_limit: 4096
  environment:
    <<: *tls
    CREWLINE_AGENT_TOKEN_FILE: /run/secrets/crewline/token
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317

# Where people reach the gateway. The orchestrator puts it into notifications.
x-console: &console
  CREWLINE_CONSOLE_URL: ${CREWLINE_CONSOLE_URL:-https://localhost:7422}

x-index: &index {path: index.env, required: false}
x-model: &model {path: model.env, required: false}

services:
  # Its files belong to root, and the group 10001 may read those that a service mounts.
  secrets:
    <<: *confined
    restart: "no"
    image: crewline:0.1.0
    build: .
    # Built if it is missing, or with --build. `build` here would rebuild it at each renewal of certificates.
    pull_policy: never
    command: secrets /secrets --group-reads
    user: "0:10001"
    working_dir: /secrets
    network_mode: none
    environment:
      CREWLINE_TOKENS_FILE: /secrets/orchestrator/tokens.toml
    volumes:
      - secrets:/secrets
      - orchestrator-secrets:/secrets/orchestrator
      - gateway-secrets:/secrets/gateway
      - postgres-secrets:/secrets/postgres
      - grafana-secrets:/secrets/grafana
      - deployer-secrets:/secrets/agents/deployer
      - designer-secrets:/secrets/agents/designer
      - developer-secrets:/secrets/agents/developer
      - documenter-secrets:/secrets/agents/documenter
      - monitor-secrets:/secrets/agents/monitor
      - optimizer-secrets:/secrets/agents/optimizer
      - projector-secrets:/secrets/agents/projector
      - recovery-secrets:/secrets/agents/recovery
      - reviewer-secrets:/secrets/agents/reviewer
      - security-secrets:/secrets/agents/security
      - tester-secrets:/secrets/agents/tester

  orchestrator:
    <<: *service
    command: serve orchestrator --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    depends_on:
      <<: *after-secrets
      postgres: {condition: service_healthy}
    environment:
      <<: [*tls, *console]
      CREWLINE_TOKEN_FILE: /run/secrets/crewline/token
      CREWLINE_TOKENS_FILE: /run/secrets/crewline/tokens.toml
      CREWLINE_DATABASE_URL: postgresql://crewline@postgres/crewline?sslmode=verify-full&sslrootcert=/run/secrets/crewline/ca.crt
      PGSERVICEFILE: /run/secrets/crewline/pg_service.conf
      PGSERVICE: crewline
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
    networks: [default, gateway, database]
    ports: ["127.0.0.1:7420:7420"]
    volumes:
      - orchestrator-secrets:/run/secrets/crewline:ro
      - ./k8s/base/crewline.toml:/var/lib/crewline/crewline.toml:ro
      - /var/lib/crewline
      - /tmp

  # It has no token of its own. Browsers' sign-ins are kept in its memory, so there is one of it.
  gateway:
    <<: *service
    command: serve gateway --listen 0.0.0.0:7422 --health-port 7421 --metrics-port 9464
    depends_on: *after-secrets
    env_file: [{path: hooks.env, required: false}]
    environment:
      <<: [*tls, *console]
      CREWLINE_ADDRESS: orchestrator:7420
      # Browsers and the senders of webhooks have no certificate to show.
      CREWLINE_TLS_CLIENT_CA: ""
      # The orchestrator is shown these, even if an override gives browsers another CREWLINE_TLS_CERT.
      CREWLINE_TLS_CLIENT_CERT: /run/secrets/crewline/tls.crt
      CREWLINE_TLS_CLIENT_KEY: /run/secrets/crewline/tls.key
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
    networks: [gateway]
    ports: ["127.0.0.1:7422:7422"]
    volumes:
      - gateway-secrets:/run/secrets/crewline:ro
      - ./k8s/base/crewline.toml:/var/lib/crewline/crewline.toml:ro
      - /var/lib/crewline
      - /tmp

  deployer:
    <<: *agent
    command: serve agent deployer --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index]
    # It keeps its deploys on disk, so there is one of it.
    volumes: ["deployer-secrets:/run/secrets/crewline:ro", "deployer-home:/var/lib/crewline", "/tmp"]

  designer:
    <<: *agent
    command: serve agent designer --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*model]
    volumes: ["designer-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  developer:
    <<: *agent
    command: serve agent developer --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index, *model]
    volumes: ["developer-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  documenter:
    <<: *agent
    command: serve agent documenter --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*model]
    volumes: ["documenter-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  monitor:
    <<: *agent
    command: serve agent monitor --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    volumes: ["monitor-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  optimizer:
    <<: *agent
    command: serve agent optimizer --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index]
    volumes: ["optimizer-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  projector:
    <<: *agent
    command: serve agent projector --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*model]
    volumes: ["projector-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  recovery:
    <<: *agent
    command: serve agent recovery --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index]
    volumes: ["recovery-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  reviewer:
    <<: *agent
    command: serve agent reviewer --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*model]
    volumes: ["reviewer-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  security:
    <<: *agent
    command: serve agent security --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index]
    volumes: ["security-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  tester:
    <<: *agent
    command: serve agent tester --listen 0.0.0.0:7420 --health-port 7421 --metrics-port 9464
    env_file: [*index]
    volumes: ["tester-secrets:/run/secrets/crewline:ro", "/var/lib/crewline", "/tmp"]

  postgres:
    <<: *confined
    image: postgres:17.9-bookworm
    command:
      - postgres
      - --ssl=on
      - --ssl_cert_file=/run/secrets/crewline/tls.crt
      - --ssl_key_file=/run/secrets/crewline/tls.key
      - --hba_file=/etc/crewline/pg_hba.conf
    user: "999:999"
    group_add: ["10001"]
    depends_on: *after-secrets
    environment:
      POSTGRES_USER: crewline
      POSTGRES_PASSWORD_FILE: /run/secrets/crewline/password
    # By TCP, since the server that sets the database up answers on the socket.
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crewline]
      interval: 5s
      start_period: 120s
    stop_grace_period: 60s
    shm_size: 256m
    networks: [database]
    volumes:
      - postgres-secrets:/run/secrets/crewline:ro
      - ./k8s/components/postgres/pg_hba.conf:/etc/crewline/pg_hba.conf:ro
      - postgres:/var/lib/postgresql/data
      - /var/run/postgresql
      - /tmp

  jaeger:
    <<: *confined
    image: jaegertracing/jaeger:2.17.0
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"]
    networks: [default, gateway, dashboards]
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    networks: [default, gateway, dashboards]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    group_add: ["10001"]
    depends_on: *after-secrets
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/crewline/password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      start_period: 120s
    networks: [dashboards]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana-secrets:/run/secrets/crewline:ro
      # One by one, so that the image's other provisioning folders stay: Grafana logs an error without them.
      - ./monitoring/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./monitoring/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
      - /tmp

# Agents run projects' code, so they share no network with the database, the gateway or Grafana.
networks:
  database: {internal: true}
  gateway:
  dashboards:

volumes:
  postgres:
  prometheus:
  grafana:
  deployer-home:
  secrets:
  orchestrator-secrets:
  gateway-secrets:
  postgres-secrets:
  grafana-secrets:
  deployer-secrets:
  designer-secrets:
  developer-secrets:
  documenter-secrets:
  monitor-secrets:
  optimizer-secrets:
  projector-secrets:
  recovery-secrets:
  reviewer-secrets:
  security-secrets:
  tester-secrets:
