# The production stack on one machine, for trying it out: one of each server, and three nodes.
# The keys and the password are public defaults, and nothing on the inner network is encrypted, so every port is
# published on loopback only. docs/deployment.md says what to change for real use.
name: flashsale

x-check: &check
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 60s

x-node: &node
  build: .
  restart: unless-stopped
  # Enough to answer the requests under way and to hand over the segments.
  stop_grace_period: 30s
  healthcheck:
    <<: *check
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
  ulimits:
    nofile: 65536
  depends_on:
    eventstoredb: { condition: service_healthy }
    postgres: { condition: service_healthy }
    kafka: { condition: service_healthy }
    etcd: { condition: service_healthy }

x-settings: &settings
  FLASHSALE_ADMIN_KEYS: ${FLASHSALE_ADMIN_KEYS:-local-admin-key-change-me}
  FLASHSALE_SHOP_KEYS: ${FLASHSALE_SHOP_KEYS:-local-shop-key-change-me}
  FLASHSALE_ANALYST_KEYS: ${FLASHSALE_ANALYST_KEYS:-local-analyst-key-change-me}
  FLASHSALE_EVENTS: ${FLASHSALE_EVENTS:-esdb://eventstoredb:2113?tls=false}
  FLASHSALE_VIEWS: postgres://flashsale@postgres/flashsale?sslmode=disable
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:-local-password-change-me}
  FLASHSALE_KAFKA: kafka:19092
  FLASHSALE_ETCD: etcd:2379
  FLASHSALE_CLUSTER_LISTEN: 0.0.0.0:7000
  FLASHSALE_CLUSTER_INSECURE: "true"

services:
  node1:
    <<: *node
    environment:
      <<: *settings
      FLASHSALE_CLUSTER_ADVERTISE: node1:7000
    ports: ["127.0.0.1:8080:8080"]

  node2:
    <<: *node
    environment:
      <<: *settings
      FLASHSALE_CLUSTER_ADVERTISE: node2:7000
    ports: ["127.0.0.1:8081:8080"]

  node3:
    <<: *node
    environment:
      <<: *settings
      FLASHSALE_CLUSTER_ADVERTISE: node3:7000
    ports: ["127.0.0.1:8082:8080"]

  eventstoredb:
    # ARM machines need one of the images tagged arm64.
    image: ${KURRENTDB_IMAGE:-kurrentplatform/kurrentdb:26.0}
    restart: unless-stopped
    environment:
      KURRENTDB_CLUSTER_SIZE: "1"
      KURRENTDB_INSECURE: "true"
      KURRENTDB_NODE_PORT: "2113"
      KURRENTDB_RUN_PROJECTIONS: None
      KURRENTDB_ENABLE_ATOM_PUB_OVER_HTTP: "true"
      KURRENTDB_TELEMETRY_OPTOUT: "true"
    ports: ["127.0.0.1:2113:2113"]
    volumes: ["eventstoredb:/var/lib/kurrentdb"]
    healthcheck:
      <<: *check
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:2113/health/live"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: flashsale
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *check
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, flashsale]

  kafka:
    image: apache/kafka:4.0.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INNER
      KAFKA_LISTENERS: INNER://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INNER://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INNER:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      # Each check starts a JVM.
      interval: 20s
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    restart: unless-stopped
    command:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-retention=1h
    volumes: ["etcd:/var/lib/etcd"]
    healthcheck:
      <<: *check
      test: [CMD, etcdctl, endpoint, health]

volumes:
  eventstoredb:
  postgres:
  kafka:
  etcd:
