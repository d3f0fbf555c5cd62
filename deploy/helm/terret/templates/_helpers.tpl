{{/* Templates that concern one service take a dict of `root`, `service` and, for a pod, `component`. */}}

{{/* The enabled services, with spaces between. */}}
{{- define "terret.services" -}}
{{- range list "proposer" "gate" "ledger" "preferences" }}{{ if (get $.Values .).enabled }} {{ . }}{{ end }}{{ end -}}
{{- end }}

{{- define "terret.selector" -}}
app.kubernetes.io/name: terret
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "terret.labels" -}}
{{ include "terret.selector" . }}
{{- with .service }}
terret/service: {{ . }}
{{- end }}
{{- end }}

{{- define "terret.metadata" -}}
name: {{ .root.Release.Name }}-{{ .component }}
labels: {{ merge (include "terret.labels" . | fromYaml) (.labels | default dict) | toJson }}
{{- end }}

{{- define "terret.image" -}}
{{- $image := .root.Values.image -}}
{{ (get .root.Values .service).image | default (printf "%s-%s:%s" $image.repository .service ($image.tag | default .root.Chart.AppVersion)) }}
{{- end }}

{{- define "terret.postgresql" -}}
{{ mergeOverwrite (deepCopy .root.Values.postgresql) (get .root.Values .service).postgresql | toYaml }}
{{- end }}

{{/*
The values of a service's workers as JSON, by component. A pool is placed and confined as the default workers are,
and has nothing of theirs that could hold or reach a secret.
*/}}
{{- define "terret.workers" -}}
{{- $workers := dict }}
{{- with $default := (get .root.Values .service).worker }}
{{- $_ := set $workers (print $.service "-worker") $default }}
{{- range $name, $pool := $.root.Values.pools }}
{{- $own := pick $default "resources" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "terminationGracePeriodSeconds" "podSecurityContext" "securityContext" }}
{{- range $layer := list (dict "replicas" 1 "egress" list) $pool.worker (get $pool $.service) }}
{{- range $key, $value := $layer | default dict }}{{ $_ := set $own $key $value }}{{ end }}
{{- end }}
{{- $_ := set $own "env" (merge (dict "TERRET_POOL" $name) ($own.env | default dict)) }}
{{- $_ := set $workers (printf "%s-worker-%s" $.service $name) $own }}
{{- end }}
{{- end }}
{{- toJson $workers }}
{{- end }}

{{/* The host of the proposer's pages and API. */}}
{{- define "terret.proposerHost" -}}
{{ .Values.ingress.proposerHost | default (print "proposer." .Values.ingress.host) }}
{{- end }}

{{/* A pod's labels and annotations. `own` is its part of the values. */}}
{{- define "terret.podMetadata" -}}
labels: {{ merge (include "terret.labels" . | fromYaml) (.own.podLabels | default dict) | toJson }}
annotations: {{ .own.podAnnotations | default dict | toJson }}
{{- end }}

{{/* Where and how a pod runs. The defaults are what Pod Security `restricted` asks. */}}
{{- define "terret.pod" -}}
{{- $own := .own | default dict -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false {{/* they would set TERRET_* variables */}}
securityContext:
  {{- mergeOverwrite (deepCopy $values.podSecurityContext) ($own.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
nodeSelector: {{ $own.nodeSelector | default $values.nodeSelector | toJson }}
tolerations: {{ $own.tolerations | default $values.tolerations | toJson }}
{{- range $key := list "affinity" "priorityClassName" "runtimeClassName" "terminationGracePeriodSeconds" }}
{{- with get $own $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "terret.container" -}}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
securityContext:
  {{- mergeOverwrite (deepCopy .root.Values.securityContext) ((.own).securityContext | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Mounted under /etc/terret, which runs cannot read. `claim` backs the home folder, unless the pod is `stateful`. */}}
{{- define "terret.volumes" -}}
{{- $postgresql := include "terret.postgresql" . | fromYaml -}}
serviceAccountName: {{ .root.Release.Name }}-{{ .service }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if .claim }}
  - {name: home, persistentVolumeClaim: {claimName: {{ .claim }}}}
  {{- else if not .stateful }}
  - {name: home, emptyDir: {}}
  {{- end }}
  {{- range .own.volumes }}
  - {{ toJson . }}
  {{- end }}
  - name: trust
    projected:
      sources:
        - secret: {name: {{ .root.Values.auth.tokensSecret }}, items: [{key: tokens.json, path: tokens.json}]}
        {{- with .root.Values.nats.caSecret }}
        - secret: {name: {{ . }}, items: [{key: ca.crt, path: nats-ca.crt}]}
        {{- end }}
        {{- with $postgresql.caSecret }}
        - secret: {name: {{ . }}, items: [{key: ca.crt, path: postgresql-ca.crt}]}
        {{- end }}
{{- end }}

{{- define "terret.mounts" -}}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: home, mountPath: /var/lib/terret}
  - {name: trust, mountPath: /etc/terret, readOnly: true}
  {{- range .own.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* How a service's pods reach its database and NATS. */}}
{{- define "terret.env" -}}
{{- $values := .root.Values -}}
{{- $secret := (get $values .service).secret -}}
{{- $postgresql := include "terret.postgresql" . | fromYaml -}}
{{- $name := print "terret_" .service -}}
- name: TERRET_DATABASE_PASSWORD
  valueFrom: {secretKeyRef: {{ $postgresql.passwordFrom | default (dict "name" $secret "key" "database-password") | toJson }}}
- name: TERRET_DATABASE_URL
  value: postgresql://{{ $postgresql.user | default $name | urlquery }}@{{ $postgresql.host }}:{{ $postgresql.port }}/{{ $postgresql.database | default $name | urlquery }}?sslmode={{ $postgresql.sslmode }}{{ if $postgresql.caSecret }}&sslrootcert=/etc/terret/postgresql-ca.crt{{ end }}
- {name: TERRET_NATS_URL, value: {{ quote $values.nats.url }}}
{{- if and $values.pools (.own).worker }}
{{- $pools := dict }}
{{- range $pool, $given := $values.pools }}{{ $_ := set $pools $pool $given.agents }}{{ end }}
- {name: TERRET_POOLS, value: {{ toJson $pools | quote }}}
{{- end }}
{{- if $values.nats.caSecret }}
- {name: TERRET_NATS_CA, value: /etc/terret/nats-ca.crt}
{{- end }}
{{- end }}

{{/* The rest of a service's or worker's environment. `own` is its part of the values. */}}
{{- define "terret.runningEnv" -}}
{{- $secret := (get .root.Values .service).secret -}}
envFrom:
  {{- range .own.envFromSecrets }}
  - secretRef: {name: {{ . }}}
  {{- end }}
env:
  {{- include "terret.env" . | nindent 2 }}
  - name: TERRET_NATS_PASSWORD
    valueFrom: {secretKeyRef: {name: {{ $secret }}, key: nats-password}}
  - name: TERRET_SECRET
    valueFrom: {secretKeyRef: {name: {{ $secret }}, key: secret}}
  - {name: TERRET_DATA_DIR, value: /var/lib/terret/data}
  {{- with .root.Values.monitoring.otlpEndpoint }}
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
  {{- end }}
  {{- range $name, $value := .own.env }}
  {{- if kindIs "map" $value }}
  - {name: {{ quote $name }}, valueFrom: {{ toJson $value.valueFrom }}}
  {{- else }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- end }}
{{- end }}
