# Prefect on PostgreSQL, a worker and a Dask cluster, on one machine. See docs/containers.md.

x-tracer: &tracer
  image: filament-tracer:cpu
  build: { context: .., dockerfile: docker/Dockerfile.cpu }
  user: ${OWNER:-1000:1000}
  volumes:
    - ${SHOTS:?set SHOTS to the folder of runs}:/shots:ro
    - ${RESULTS:?set RESULTS to the folder for results}:/results
  restart: unless-stopped

x-environment: &environment
  HOME: /tmp
  DO_NOT_TRACK: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  OMP_NUM_THREADS: "1"
  OPENBLAS_NUM_THREADS: "1"

services:
  database:
    image: postgres:18
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${PASSWORD:?set PASSWORD to a long random word}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck: { test: [CMD, pg_isready, --username, prefect], interval: 3s, retries: 30 }
    restart: unless-stopped

  server:
    <<: *tracer
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      <<: *environment
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${PASSWORD}@database/prefect
      PREFECT_SERVER_API_AUTH_STRING: tracer:${PASSWORD}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/ui
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["127.0.0.1:4200:4200"]
    depends_on: { database: { condition: service_healthy } }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  worker:
    <<: *tracer
    command: [filament-tracer, serve, --watch, /shots, --out, /results, --cluster, "tcp://dask-scheduler:8786"]
    environment:
      <<: *environment
      PREFECT_API_URL: http://server:4200/api
      PREFECT_API_AUTH_STRING: tracer:${PASSWORD}
    depends_on:
      server: { condition: service_healthy }
      dask-worker: { condition: service_started }

  dask-scheduler:
    <<: *tracer
    command: [dask, scheduler, --no-dashboard]
    environment: *environment

  dask-worker:
    <<: *tracer
    command: [dask, worker, "tcp://dask-scheduler:8786", --nworkers, "${WORKERS:-4}", --nthreads, "1", --no-dashboard]
    environment: *environment
    depends_on: [dask-scheduler]

volumes:
  database:
