{{- if .Values.monitoring.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "terret.metadata" (dict "root" . "component" "alerts" "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- range $service := include "terret.services" . | splitList " " | compact }}
{{- $it := dict "root" $ "service" $service "component" $service }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "terret.metadata" (merge (dict "labels" $.Values.monitoring.labels) $it) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "terret.selector" $it | nindent 6 }}
  endpoints:
    - port: http
      path: /{{ $service }}/metrics
      honorLabels: true
      authorization: {credentials: {name: {{ $.Values.monitoring.tokenSecret }}, key: token}}
{{- end }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "terret.metadata" (dict "root" . "component" "dashboard" "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  terret.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
