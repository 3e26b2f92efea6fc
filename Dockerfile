FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/tersely && /opt/tersely/bin/pip install --no-cache-dir ".[bedrock,postgres]"

FROM python:3.14-slim
COPY --from=build /opt/tersely /opt/tersely
RUN useradd --system --uid 10001 tersely && install -d -o tersely -m 700 /data
USER 10001
# Off loopback the proxy starts only with a key: pass -e TERSELY_API_KEY=…
ENV PATH=/opt/tersely/bin:$PATH DATA_DIR=/data TERSELY_HOST=0.0.0.0 TERSELY_PORT=8177
VOLUME /data
EXPOSE 8177
HEALTHCHECK --interval=30s --timeout=5s --start-period=5s CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['TERSELY_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tersely"]
CMD ["serve"]
