# `membench serve` in a container; see docs/your-own-adapter.md.
# UNTESTED: no Docker engine has built this file.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY . .
# For example: --build-arg EXTRAS="--extra reme"
ARG EXTRAS=""
RUN UV_PROJECT_ENVIRONMENT=/opt/membench uv sync --frozen --no-dev --no-editable --no-cache $EXTRAS

FROM python:3.11-slim
COPY --from=build /opt/membench /opt/membench
RUN useradd --create-home membench && install -d -o membench /data
USER membench
ENV PATH=/opt/membench/bin:$PATH MEMBENCH_HOME=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
# It refuses to start on this address unless AML_MEMORY_API_KEY is set.
ENTRYPOINT ["membench", "serve", "--host", "0.0.0.0", "--port", "8080"]
CMD ["--adapter", "bm25"]
