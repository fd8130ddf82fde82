"""Decision tools that work on a monitor's window or on one file.

`evaluate` is in `evaluation`, and each other tool has a folder. The remaining modules are shared: `loading` makes a
`sample` from a monitor's `window`, or from a file or frame (`file_sample`). `investigation` serves runs too.
"""
