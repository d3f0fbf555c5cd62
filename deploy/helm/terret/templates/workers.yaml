{{- range $service := include "terret.services" . | splitList " " | compact }}
{{- with $own := (get $.Values $service).worker }}
{{- $it := dict "root" $ "service" $service "component" (print $service "-worker") "own" $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "terret.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "terret.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "terret.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "terret.pod" $it | nindent 6 }}
      {{- include "terret.volumes" $it | nindent 6 }}
      containers:
        - name: worker
          image: {{ $own.image | default (include "terret.image" $it) | quote }}
          command: [terret, worker, {{ $service }}]
          resources: {{ toJson $own.resources }}
          {{- include "terret.container" $it | nindent 10 }}
          {{- include "terret.mounts" $it | nindent 10 }}
          {{- include "terret.runningEnv" $it | nindent 10 }}
{{- end }}
{{- end }}
