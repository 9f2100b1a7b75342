# Not run: this file has never been built. docs/run/deployment.md says what has been tested.
FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/handrail && /opt/handrail/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/handrail/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
COPY --from=build /opt/handrail /opt/handrail
RUN useradd --system --create-home handrail && install -d -o handrail -m 700 /data
USER handrail
ENV PATH=/opt/handrail/bin:$PATH HANDRAIL_DATA_DIR=/data HANDRAIL_CACHE_DIR=/data/cache
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["handrail"]
CMD ["serve", "--host", "0.0.0.0"]
