"""The offline report, and exports of the store."""
