# Scales one pool of the gate's workers with KEDA, for the release `terret`. Copy it for each service and pool, and set
# `autoscaled: true` for those workers in the chart's values. See docs/workers.md.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: terret-gate-worker
spec:
  scaleTargetRef:
    name: terret-gate-worker  # terret-gate-worker-POOL for a pool
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The runs of a worker that is removed are made, and paid for, again.
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: >-
          sum(terret_runs_waiting{service="gate", pool="default"} + terret_runs_running{service="gate", pool="default"})
          or vector(0)
        threshold: "32"  # runs for each worker: four times the default concurrency
