FROM python:3.15-slim AS build
RUN python -m venv --without-pip /opt/promptward
COPY . /source
RUN pip --python /opt/promptward/bin/python install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home promptward && install --directory --owner promptward /data /project
COPY --from=build /opt/promptward /opt/promptward
ENV PATH=/opt/promptward/bin:$PATH PROMPTS_URL=sqlite:////data/registry.db
# By number, so that an orchestrator can tell that it is not root.
USER 10001
WORKDIR /project
VOLUME /data
EXPOSE 8420
# Not /readyz: without its database a server still serves prompts from memory, which a restart would lose.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["prompts"]
CMD ["serve", "--host", "0.0.0.0"]
