"""Decision tools that work on a monitor's window or on one file.

Each tool's module, and those that serve it alone:

    evaluate    evaluation
    threshold   thresholds: choices, recalibration
    compare     comparison: rivals
    audit       auditing: checks, label_check, leakage, vote_checks
    explain     explanation: evidence, expectation, missed
    rebalance   rebalancing: resampling
    sample      picking/

The rest are shared. `loading` makes a `sample` from a monitor's `window`, or from a file or frame (`file_sample`).
"""
