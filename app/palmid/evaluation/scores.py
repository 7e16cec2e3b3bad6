"""Every attempt behind the figures, for a spreadsheet or another tool."""

from dataclasses import fields
from operator import attrgetter

from palmid.evaluation.results import Attempt, Evaluation
from palmid.files.spreadsheets import csv_heading, csv_rows

COLUMNS = [field.name for field in fields(Attempt)]


def scores_csv(evaluation: Evaluation) -> bytes:
    trials = {
        "closed_set": evaluation.closed_set.attempts,
        "enrolled": evaluation.open_set.own,
        "stranger": evaluation.open_set.others,
        "true_claim": evaluation.verification.own,
        "false_claim": evaluation.verification.others,
    }
    cells = attrgetter(*COLUMNS)
    rows = ((trial, *cells(attempt)) for trial, attempts in trials.items() for attempt in attempts)
    return csv_heading(["trial", *COLUMNS]) + csv_rows(rows)
