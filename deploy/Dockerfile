# This image is not built in CI. From the repository's root:
#   docker build --file deploy/Dockerfile --tag relaine .

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY relaine_bot relaine_bot
RUN python -m venv /opt/relaine \
    && /opt/relaine/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgres]'

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home relaine \
    && install --directory --owner relaine --mode 700 /var/lib/relaine
COPY --from=build /opt/relaine /opt/relaine
ENV PATH=/opt/relaine/bin:$PATH RELAINE_DATA_DIR=/var/lib/relaine RELAINE_HOST=0.0.0.0
# Mount the folder of relaine.toml here. A file mounted alone does not follow a rename.
WORKDIR /etc/relaine
USER 10001
# The keys live here even when the database is PostgreSQL, so it must outlast the container.
VOLUME /var/lib/relaine
EXPOSE 8470
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('RELAINE_PORT', 8470))); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["relaine"]
CMD ["serve"]
