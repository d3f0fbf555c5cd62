{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $release := dict "app.kubernetes.io/name" "terret" "app.kubernetes.io/instance" .Release.Name }}
{{- $test := dict "podSelector" (dict "matchLabels" (include "terret.selector" (dict "root" . "component" "test") | fromYaml)) }}
# All that is not allowed below is denied, so no service can reach another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" (dict "root" . "component" "deny") | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ toJson $release }}}
  policyTypes: [Ingress, Egress]
  egress:
    - to: {{ toJson $policy.dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" (dict "root" . "component" "test") | nindent 2 }}
spec:
  podSelector: {{ toJson $test.podSelector }}
  policyTypes: [Egress]
  egress: [{to: [{podSelector: {matchLabels: {{ toJson $release }}}}], ports: [{port: 8000}]}]

{{- range $service := include "terret.services" . | splitList " " | compact }}
{{- $own := get $.Values $service }}
{{- $it := dict "root" $ "service" $service "component" $service }}
{{- $postgresql := include "terret.postgresql" $it | fromYaml }}
{{- $callers := append $policy.from $test }}
{{- if has $service (list "ledger" "preferences") }}
{{- range $.Values.agents }}{{ $callers = concat $callers (.from | default list) }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" (dict "root" $ "component" (print $service "-stores")) | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ merge (dict "terret/service" $service) $release | toJson }}}
  policyTypes: [Egress]
  egress:
    - {{ toJson $.Values.nats.egress }}
    - {to: {{ toJson $postgresql.to }}, ports: [{port: {{ $postgresql.port }}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" $it | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "terret.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress: [{from: {{ toJson $callers }}, ports: [{port: 8000}]}]
  egress: {{ concat $policy.egress $own.egress | toJson }}
{{- range $component, $pool := include "terret.workers" $it | fromJson }}
{{- $worker := dict "root" $ "service" $service "component" $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" $worker | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "terret.selector" $worker | nindent 6 }}
  policyTypes: [Egress]
  egress: {{ toJson $pool.egress }}
{{- end }}
{{- end }}

{{- if .Values.gate.enabled }}
{{- $gate := merge (dict "terret/service" "gate") $release }}
{{- range $number, $labels := $policy.gateOnly }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" (dict "root" $ "component" (print "gate-only-" $number)) | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ toJson $labels }}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {matchLabels: {{ toJson $gate }}}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terret.metadata" (dict "root" $ "component" (print "gate-reaches-" $number)) | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ toJson $gate }}}
  policyTypes: [Egress]
  egress: [{to: [{podSelector: {matchLabels: {{ toJson $labels }}}}]}]
{{- end }}
{{- end }}
{{- end }}
