"""palmid: a palmprint identification service."""
