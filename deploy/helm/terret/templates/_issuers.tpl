{{/* The variables for auth.issuers. Each key goes to its name in snake case, and client secrets come from Secrets. */}}
{{- define "terret.issuersEnv" -}}
{{- $issuers := dict }}
{{- range $name, $given := .Values.auth.issuers }}
{{- $issuer := dict "audience" "terret" }}
{{- range $key, $value := omit $given "clientSecret" }}
{{- $_ := set $issuer (snakecase $key) $value }}
{{- end }}
{{- $_ := set $issuers $name $issuer }}
{{- with $given.clientSecret }}
- name: TERRET_ISSUERS__{{ upper $name }}__CLIENT_SECRET
  valueFrom: {secretKeyRef: {name: {{ . }}, key: client-secret}}
{{- end }}
{{- end }}
- name: TERRET_ISSUERS
  value: {{ toJson $issuers | quote }}
{{- end }}
