#!/usr/bin/env bash
# Builds and pushes each service's image, and the workers' if a requirements file is given.
# Usage: build_images.sh REGISTRY [WORKER_REQUIREMENTS]. DOCKER may name another builder, such as podman.
set -euo pipefail
registry=${1:?Give the registry, as in: make images REGISTRY=registry.example.com}
requirements=${2:-}
deploy=$(dirname "$0")
tag=${TAG:-$(sed -n 's/^appVersion: *//p' "$deploy/helm/terret/Chart.yaml" | tr -d '"')}

build() {
  "${DOCKER:-docker}" build -t "$registry/$1:$tag" "${@:2}"
  "${DOCKER:-docker}" push "$registry/$1:$tag"
}

for service in proposer gate ledger preferences; do
  build "terret-$service" -f "$deploy/Dockerfile" --build-arg "SERVICE=$service" "$deploy/.."
done

if [ -n "$requirements" ]; then
  context=$(mktemp -d)
  trap 'rm -r "$context"' EXIT
  cp "$requirements" "$context/requirements.txt"
  for service in proposer gate; do
    base=$registry/terret-$service:$tag
    build "terret-$service-worker" -f "$deploy/worker.Dockerfile" --build-arg "SERVICE_IMAGE=$base" "$context"
  done
fi
