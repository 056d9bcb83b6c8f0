# The two images of docker-compose.yml, `hadoop` and `airflow`. They share one Java, Hadoop, Python and configuration.

FROM --platform=linux/amd64 apache/hadoop:3.5.0 AS release
FROM eclipse-temurin:25-jre AS java

FROM python:3.14-slim AS build
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source \
    && cp /source/constraints.txt /wheel \
    && pip install --no-cache-dir --constraint /wheel/constraints.txt /wheel/*.whl \
    && python -m headframe.infra.cluster.compose /etc/hadoop

# Nodes need only Python: Headframe ships its tasks' libraries and code.
FROM python:3.14-slim AS hadoop
# Hadoop's scripts call ps and kill.
RUN apt-get update && apt-get install --yes --no-install-recommends procps && rm -rf /var/lib/apt/lists/*
COPY --from=java /opt/java/openjdk /opt/java
COPY --from=release /opt/hadoop /opt/hadoop
COPY --from=build /etc/hadoop /etc/hadoop
ENV JAVA_HOME=/opt/java HADOOP_HOME=/opt/hadoop HADOOP_CONF_DIR=/etc/hadoop HADOOP_LOG_DIR=/data/logs \
    PATH=/opt/hadoop/bin:$PATH
RUN useradd --create-home hadoop && install --directory --owner hadoop --mode 700 /data
USER hadoop
WORKDIR /data

FROM apache/airflow:3.4.1-python3.14 AS airflow
COPY --from=hadoop /opt/java /opt/java
COPY --from=hadoop /opt/hadoop /opt/hadoop
COPY --from=hadoop /etc/hadoop /etc/hadoop
COPY --from=build /wheel /wheel
COPY dags/headframe_jobs.py /opt/airflow/dags/
ENV JAVA_HOME=/opt/java HADOOP_HOME=/opt/hadoop HADOOP_CONF_DIR=/etc/hadoop HADOOP_USER_NAME=hadoop
RUN pip install --no-cache-dir --constraint /wheel/constraints.txt /wheel/*.whl
