UPDATE internal.alerts SET resolution = NULL, resolved_on = NULL WHERE monitor = $1 AND list_contains($2, alert_id)
