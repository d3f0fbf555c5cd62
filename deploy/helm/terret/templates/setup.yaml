{{- define "terret.setupPod" -}}
{{- $own := .own -}}
metadata:
  {{- include "terret.podMetadata" . | nindent 2 }}
spec:
  restartPolicy: OnFailure
  {{- include "terret.pod" . | nindent 2 }}
  {{- include "terret.volumes" . | nindent 2 }}
  containers:
    - name: migrate
      image: {{ include "terret.image" . | quote }}
      command: [terret, migrate, {{ .service }}]
      resources: {{ toJson $own.resources }}
      {{- include "terret.container" . | nindent 6 }}
      {{- include "terret.mounts" . | nindent 6 }}
      env:
        {{- include "terret.env" . | nindent 8 }}
    - name: provision
      image: {{ include "terret.image" . | quote }}
      command: [terret, provision, {{ .service }}, --replicas, {{ quote .root.Values.nats.replicas }}]
      resources: {{ toJson $own.resources }}
      {{- include "terret.container" . | nindent 6 }}
      {{- include "terret.mounts" . | nindent 6 }}
      env:
        {{- include "terret.env" . | nindent 8 }}
        - name: TERRET_PROVISIONER_PASSWORD
          valueFrom: {secretKeyRef: {name: {{ $own.secret }}, key: nats-provisioner-password}}
{{- end }}

{{- range $service := include "terret.services" . | splitList " " | compact }}
{{- $it := dict "root" $ "service" $service "component" (print $service "-setup") "own" (get $.Values $service) }}
{{- $pod := include "terret.setupPod" $it }}
---
# No hook, so that GitOps tools treat it as any resource. A Job cannot change, so it is named by its content.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $it.component }}-{{ sha256sum $pod | trunc 8 }}
  labels:
    {{- include "terret.labels" $it | nindent 4 }}
spec:
  backoffLimit: 20
  template:
    {{- $pod | nindent 4 }}
{{- end }}
