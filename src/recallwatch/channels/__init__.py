"""Senders, one module per type of channel, and what they share.

A sender is named after its type in `config.channels.CHANNEL_TYPES`, which is how it is found. It has
`send(settings, notification, report_url)`, which raises a `DeliveryError` or returns a remark or None, and may define:

- `validate(settings)`, which raises `InputError` for settings that only its library can judge;
- `PAUSE_SECONDS` between two messages;
- `TRACKS_INCIDENTS`, if the service keeps an incident open until it is resolved;
- `FORGETS`, if every run must repeat the incidents that are still open.
"""
