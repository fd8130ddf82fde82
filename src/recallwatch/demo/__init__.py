"""A generated fraud warehouse to try recallwatch on."""
