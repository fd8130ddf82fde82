-- A silence or an accept may be about one incident. With no `incident_id` it is about the whole monitor.
ALTER TABLE internal.requests ADD COLUMN incident_id VARCHAR;

CREATE OR REPLACE VIEW requests AS
SELECT monitor, action, made_at, as_of, first_day, last_day, reason, incident_id FROM internal.requests;
