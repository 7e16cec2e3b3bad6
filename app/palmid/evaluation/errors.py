class EvaluationError(Exception):
    """The folder or the options do not allow an evaluation. The message says what to change."""
