"""The process that does whatever can block: ZeroMQ, the recorder and the journal."""
