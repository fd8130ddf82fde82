"""Running on a schedule: the scheduler, its local Prefect server, and `check`."""
