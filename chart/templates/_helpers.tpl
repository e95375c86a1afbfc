{{/* A file of config/, moved to the release's namespace. Takes the root context and the file's path. */}}
{{- define "fleetwright.file" -}}
{{- $root := first . }}
{{- $text := $root.Files.Get (last .) }}
{{- if not (contains "apiVersion:" $text) }}
{{- fail (printf "%s holds no manifest: it is a symbolic link, so use a checkout that keeps those, or a packaged chart" (last .)) }}
{{- end }}
{{- $text | replace "namespace: fleetwright-system" (printf "namespace: %q" $root.Release.Namespace) }}
{{- end }}

{{- define "fleetwright.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
