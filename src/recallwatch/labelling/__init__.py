"""Whether labels are a fair sample and, where they are not, how many rows each stands for. Pure functions.

The assumption is that labels are missing at random given the decision and the score. docs/labels.md explains it.

    shares      tests whether two shares differ
    partition   finds the strata: groups of decisions and scores that are labelled at one rate
    blocking    tells whether flagged rows hide their outcome, and whether reviews of them can be trusted
    weights     gives each day's strata their weights
    by_tag      does so for each tag of a multi-label model
    findings    says all this in sentences
"""
