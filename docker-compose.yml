# Airflow, HDFS and YARN in containers. See docs/hadoop.md.
#
#   docker compose up --detach --scale nodemanager=2
#   docker compose exec airflow-api cat /secrets/airflow-users.json     # the login for http://127.0.0.1:8080
name: headframe

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 10
  start_period: 60s

# Apache builds its Hadoop image for amd64 only, and tasks need the driver's kind of processor.
x-hadoop: &hadoop
  platform: linux/amd64
  build: {context: ., dockerfile: infra/docker/Dockerfile, target: hadoop}
  init: true
  restart: unless-stopped

x-airflow: &airflow
  platform: linux/amd64
  build: {context: ., dockerfile: infra/docker/Dockerfile, target: airflow}
  restart: unless-stopped
  environment:
    AIRFLOW__API__SECRET_KEY_CMD: cat /secrets/api
    AIRFLOW__API_AUTH__JWT_SECRET_CMD: cat /secrets/jwt
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY_CMD: cat /secrets/fernet
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /secrets/airflow-users.json
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_CMD: cat /secrets/database
    AIRFLOW_CONN_HEADFRAME: '{"conn_type": "generic", "extra": {"store": "hdfs://namenode:8020/headframe"}}'
    HEADFRAME_CONNECTION: headframe
    HEADFRAME_JOBS: /jobs
  volumes:
    - ${HEADFRAME_JOBS:-examples}:/jobs:ro
    - airflow-logs:/opt/airflow/logs
    - secrets:/secrets
  depends_on:
    airflow-migrate: {condition: service_completed_successfully}

services:
  secrets:
    <<: *airflow
    restart: "no"
    user: root
    entrypoint: [python, /make_secrets.py, /secrets]
    volumes:
      - ./infra/docker/make_secrets.py:/make_secrets.py:ro
      - secrets:/secrets
    depends_on: {}

  # Fills the volume `examples` with the example jobs and their data.
  examples:
    <<: *airflow
    restart: "no"
    user: root
    working_dir: /source
    entrypoint: [sh, -c, "cp examples/*.yaml /examples && python -m examples.generate /examples/data"]
    volumes:
      - ./examples:/source/examples:ro
      - examples:/examples
    depends_on: {}

  postgres:
    image: postgres:17
    platform: linux/amd64
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
    depends_on:
      secrets: {condition: service_completed_successfully}

  airflow-migrate:
    <<: *airflow
    restart: "no"
    command: [db, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  airflow-api:
    <<: *airflow
    command: [api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://localhost:8080/api/v2/version"]

  airflow-scheduler:
    <<: *airflow
    command: [scheduler]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]
    depends_on:
      airflow-api: {condition: service_healthy}
      datanode: {condition: service_healthy}
      nodemanager: {condition: service_healthy}

  airflow-dag-processor:
    <<: *airflow
    command: [dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]
    depends_on:
      airflow-migrate: {condition: service_completed_successfully}
      examples: {condition: service_completed_successfully}

  airflow-triggerer:
    <<: *airflow
    command: [triggerer]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  namenode:
    <<: *hadoop
    hostname: namenode
    command: [sh, -c, "test -d /data/dfs/name/current || hdfs namenode -format -nonInteractive; exec hdfs namenode"]
    ports: ["127.0.0.1:9870:9870"]
    volumes: ["namenode:/data"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/localhost/8020"]

  datanode:
    <<: *hadoop
    hostname: datanode
    command: [hdfs, datanode]
    volumes: ["datanode:/data"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/localhost/9864"]
    depends_on:
      namenode: {condition: service_healthy}

  resourcemanager:
    <<: *hadoop
    hostname: resourcemanager
    command: [yarn, resourcemanager]
    ports: ["127.0.0.1:8088:8088"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/localhost/8032"]

  # No host name, port or volume, so that it scales.
  nodemanager:
    <<: *hadoop
    command: [yarn, nodemanager]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/localhost/8042"]
    depends_on:
      resourcemanager: {condition: service_healthy}

volumes:
  airflow-logs:
  datanode:
  examples:
  namenode:
  postgres:
  secrets:
