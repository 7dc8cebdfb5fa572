# Two replicas behind nginx, with Postgres, Valkey and a shared volume for files. See docs/deployment.md.
name: turnwire

services:
  nginx:
    image: ${NGINX_IMAGE:-nginx:1.31-alpine}
    entrypoint: [nginx, -e, stderr, -c, /etc/nginx/nginx.conf]
    user: "101:101"
    # SIGQUIT would wait for every WebSocket to close.
    stop_signal: SIGTERM
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    ports:
      - ${PUBLISH:-127.0.0.1:8787}:8080
    depends_on:
      turnwire: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/health"]
      interval: 3s
      retries: 20
    restart: unless-stopped

  turnwire:
    image: ${TURNWIRE_IMAGE:-turnwire}
    build: ../..
    deploy:
      replicas: ${REPLICAS:-2}
    # Your own settings replace the demo's, so a real model is never open to visitors by accident.
    env_file: ${SETTINGS:-demo.env}
    environment:
      TURNWIRE_DATABASE_URL: postgres://turnwire:${POSTGRES_PASSWORD:-turnwire}@postgres/turnwire
      TURNWIRE_REDIS_URL: redis://valkey
      TURNWIRE_BLOB_URL: ${TURNWIRE_BLOB_URL:-file:///shared/files}
      # Docker picks the network's range. nginx overwrites X-Forwarded-For, so no client can forge it.
      TURNWIRE_TRUSTED_PROXY: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./config:/config:ro
      - files:/shared
    networks: [default, storage]
    stop_grace_period: 15s
    depends_on:
      postgres: { condition: service_healthy }
      valkey: { condition: service_healthy }
    restart: unless-stopped

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    environment:
      POSTGRES_USER: turnwire
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-turnwire}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=turnwire]
      interval: 3s
      retries: 20
    restart: unless-stopped

  valkey:
    image: ${VALKEY_IMAGE:-valkey/valkey:9-alpine}
    # It carries only live events, so it saves nothing.
    command: [valkey-server, --save, "", --protected-mode, "no"]
    networks: [storage]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 3s
      retries: 20
    restart: unless-stopped

networks:
  # Nothing here is published or routed, so the default password opens nothing from outside.
  storage:
    internal: true

volumes:
  postgres:
  files:
