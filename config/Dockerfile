# From the project's root: docker build -f config/Dockerfile -t trunkline .
FROM python:3.13-slim-trixie AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/trunkline UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY bot bot
COPY migrations migrations
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.13-slim-trixie
# Any user may write in /data, so that the container can run as the owner of a mounted key.
# Debian drops old versions of a package, so pinning them would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --mode=1777 /data
COPY --from=build /opt/trunkline /opt/trunkline
ENV PATH=/opt/trunkline/bin:$PATH HOME=/data USER=trunkline \
    TRUNKLINE_DATA_DIR=/data/trunkline TRUNKLINE_HOST=0.0.0.0 TRUNKLINE_PORT=8080
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['TRUNKLINE_PORT'])); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
# tini collects the helper processes that a stopped git leaves behind.
ENTRYPOINT ["tini", "--", "trunkline"]
CMD ["serve"]
