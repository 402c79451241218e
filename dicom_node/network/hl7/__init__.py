"""HL7 v2 over MLLP: facts and merges in, impressions out."""
