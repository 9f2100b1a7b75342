# Not run: this file has never been built. docs/run/deployment.md says what has been tested.
FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/handrail && /opt/handrail/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/handrail/bin/pip install --no-cache-dir --no-deps .
# pg_dump and psql, for `backup` and `restore`, of the version in deploy/compose.yaml.
RUN HANDRAIL_CACHE_DIR=/opt/programs /opt/handrail/bin/python -c \
    "from roles_app.site.processes import programs; programs.find('postgresql', '18')"

FROM python:3.13-slim
COPY --from=build /opt/handrail /opt/handrail
COPY --from=build /opt/programs/postgresql-18 /opt/programs/postgresql-18
RUN useradd --system --create-home handrail && install -d -o handrail -m 700 /data
USER handrail
ENV PATH=/opt/handrail/bin:$PATH:/opt/programs/postgresql-18/bin
ENV HANDRAIL_DATA_DIR=/data HANDRAIL_CACHE_DIR=/data/cache
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["handrail"]
CMD ["serve", "--host", "0.0.0.0"]
