"""What the service does, between the HTTP layer and the engine and storage."""
