{{ include "fleetwright.file" (list . "files/disruption-budget.yaml") }}
