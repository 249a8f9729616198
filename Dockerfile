# One image for every service. The arguments say which one a container is.
FROM python:3.11.15-slim-bookworm

# tini reaps the processes that a project's tests leave behind. Many projects' builds and tests call git.
RUN apt-get update && apt-get install --yes --no-install-recommends git tini && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10001 crewline \
    && useradd --no-log-init --uid 10001 --gid 10001 --home-dir /var/lib/crewline crewline \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/crewline

ENV PATH=/opt/crewline/bin:$PATH
WORKDIR /opt/source
COPY requirements/run.txt requirements/run.txt
COPY requirements/profiler.txt requirements/profiler.txt
RUN python -m venv /opt/crewline \
    && /opt/crewline/bin/pip install --no-cache-dir --constraint requirements/run.txt uv \
    && uv pip install --python /opt/crewline --no-cache --compile-bytecode \
        --requirement requirements/run.txt --requirement requirements/profiler.txt
COPY . .
RUN uv pip install --python /opt/crewline --no-cache --compile-bytecode --no-deps .

# A container writes only in its home and in /tmp.
ENV CREWLINE_HOME=/var/lib/crewline CREWLINE_CACHE=/tmp/crewline-cache
WORKDIR /var/lib/crewline
USER 10001:10001
EXPOSE 7420 7421 7422 9464
ENTRYPOINT ["tini", "--", "crewline"]
