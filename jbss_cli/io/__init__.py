"""Files: one module per format, each giving scans and the space to write maps back into."""
