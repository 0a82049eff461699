# Any image with Python 3.11 or later, its venv module and libstdc++ will do.
ARG BASE=python:3.13-slim

FROM $BASE AS build
COPY pyproject.toml README.md LICENSE /source/
COPY mailfilter /source/mailfilter
COPY systemd /source/systemd
COPY fixtures/demo /source/fixtures/demo
RUN python3 -m venv /opt/mailfilter && /opt/mailfilter/bin/pip install --quiet --no-cache-dir '/source[postgresql]'

FROM $BASE
COPY --from=build /opt/mailfilter /opt/mailfilter
RUN install -d -m 700 -o 10024 -g 10024 /data
ENV PATH=/opt/mailfilter/bin:$PATH HOME=/data XDG_CONFIG_HOME=/data/config XDG_STATE_HOME=/data/state
USER 10024:10024
VOLUME /data
HEALTHCHECK --interval=60s --timeout=30s --start-period=120s CMD ["mailfilter", "check", "--quick"]
ENTRYPOINT ["mailfilter"]
CMD ["run"]
