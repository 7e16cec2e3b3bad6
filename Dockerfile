FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml hatch_build.py constraints.txt LICENSE README.md ./
COPY app app
RUN python -m venv /opt/palmid && /opt/palmid/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres]"

FROM python:3.11-slim
COPY --from=build /opt/palmid /opt/palmid
RUN install -d -m 700 -o 10001 -g 10001 /data
USER 10001:10001
# The SQLite gallery, a generated admin key, the compiled kernels and temporary files all go under /data.
ENV PATH=/opt/palmid/bin:$PATH HOME=/data TMPDIR=/data PALMID_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["palmid"]
CMD ["serve", "--host", "0.0.0.0"]
