"""What `sample` picked."""

from recallwatch.analysis.result import Result
from recallwatch.analysis.wording import slice_name
from recallwatch.cli.output import print_table, print_text


def show_picks(result: Result) -> None:
    flagged = "" if result.n_flagged_to_label is None else f", {result.n_flagged_to_label:,} of them flagged"
    n_unlabelled = result.n_predictions - result.n_labeled
    print_text(f"Label {result.n_to_label:,} of the {n_unlabelled:,} unlabelled rows{flagged}.", "bold")
    print_text(f"Every unlabelled row had a chance of at least 1 in {1 / result.least_chance:,.0f}.\n")
    has_classes = result.recalls[0]["class"] is not None
    headers = ["Slice", "Rows", "To label", *(["Class"] if has_classes else []), "Recall within", "With every label"]
    rows = [
        [slice_name(row), row.n_predictions, row.n_to_label, *([row["class"]] if has_classes else [])]
        for row in result.recalls
    ]
    margins = [[row.margin, row.least_margin] for row in result.recalls]
    print_table(None, headers, [left + right for left, right in zip(rows, margins, strict=True)])
    listed = f"Wrote {result.path}" if "path" in result else "The frame is in .rows"
    if not result.needs_weights:
        print_text(f"{listed}. Review its rows, and add the verdicts to the labels. They need no weights.")
        return
    setting = 'set labels.weight = "sample_weight"' if "monitor" in result else "pass --label-weight sample_weight"
    print_text(f"{listed}. Label its rows, keep each one's sample_weight with its label, and {setting}.")
    if result.n_listed_again:
        print_text(
            f"The file ends with the {result.n_listed_again:,} rows that are labelled already, with their labels and "
            "new weights. It takes the place of their earlier weights, which would count these days twice.",
            "bold",
        )
    elif result.n_labeled:
        print_text(f"Keep the {result.n_labeled:,} labels that these rows have, with an empty weight or a weight of 1.")
