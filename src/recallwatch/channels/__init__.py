"""Who is owed which event (`reconciliation`), sending it (`sending`, `dispatch`), and a sender for each type.

A sender is named after its type in `config.channels.CHANNEL_TYPES`, which is how it is found. It has
`send(settings, message, report_url)`, which raises a `DeliveryError` if it fails, and may define:

- `validate(settings)`, which raises `InputError` for settings that only its library can judge;
- `tracks_incidents(settings)`, whether the service keeps an incident open until it is resolved;
- `PAUSE_SECONDS` between two messages;
- `FORGETS`, if every run must repeat the incidents that are still open.
"""
