# A service's image, with the Python packages that your agent needs. The build's context holds requirements.txt.
ARG SERVICE_IMAGE
FROM ${SERVICE_IMAGE}
USER root
COPY requirements.txt /tmp/requirements.txt
RUN pip install --quiet --no-cache-dir -r /tmp/requirements.txt
USER 65532:65532
