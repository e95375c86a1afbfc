{{- /*
Helm never upgrades a chart's crds/ directory, and the controller exits on an outdated CRD, so these are templates.
They are kept on uninstall, since deleting a CRD deletes every profile and registration.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge $crd | toYaml }}
{{- end }}
{{- end }}
