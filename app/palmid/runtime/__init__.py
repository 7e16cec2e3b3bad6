"""A process's state, and what runs unasked: following the database, training, writing the audit log."""
