"""What can page or raise a notice: one module for each signal. All are pure, and know only what each day knew."""
