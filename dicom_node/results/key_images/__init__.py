"""Pictures of the findings, for the many viewers that show neither a SEG nor an SR."""
