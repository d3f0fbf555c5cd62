{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "terret.metadata" (dict "root" $ "component" "ingress") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- $proposerHost := include "terret.proposerHost" $ }}
  {{- $apart := ne $proposerHost .host }}
  {{- if .tlsSecret }}
  tls: [{hosts: {{ list .host $proposerHost | uniq | toJson }}, secretName: {{ .tlsSecret }}}]
  {{- end }}
  {{- $services := include "terret.services" $ | splitList " " | compact }}
  {{- $together := ternary (without $services "proposer") $services $apart }}
  rules:
    {{- if $together }}
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $together }}
          - path: /{{ . }}
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-{{ . }}, port: {name: http}}}
          {{- end }}
          {{- if and $apart $.Values.gate.enabled }}
          # The proposer serves nothing on a reviewer's origin. The gate redirects its paths.
          - path: /proposer
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-gate, port: {name: http}}}
          {{- end }}
    {{- end }}
    {{- if and $apart $.Values.proposer.enabled }}
    - host: {{ quote $proposerHost }}
      http:
        paths:
          - path: /proposer
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-proposer, port: {name: http}}}
    {{- end }}
{{- end }}
{{- end }}
