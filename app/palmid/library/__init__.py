"""The Python interface: one `Gallery`, whose calls go to the use cases in this process or over HTTP."""
