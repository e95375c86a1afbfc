{{- /* files/ links to config/, so the rights are written down once. */}}
{{- $files := list "files/rbac.yaml" }}
{{- if .Values.allowLocal }}{{ $files = append $files "files/rbac-local.yaml" }}{{ end }}
{{- range $file := $files }}
{{- range include "fleetwright.file" (list $ $file) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if and (eq $object.kind "ServiceAccount") $.Values.serviceAccount.annotations }}
{{- $_ := set $object.metadata "annotations" $.Values.serviceAccount.annotations }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
